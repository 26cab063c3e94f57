import sys
from types import SimpleNamespace

import pytest

from cmbml.cli import main


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run `cmbml` in this process, in an empty folder. `error` is its line, or None on success."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cmbml", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(out=out, err=err, error=ending.value.code or None)

    return run
