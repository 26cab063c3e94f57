from pathlib import Path

import pytest
from manual import sections


@pytest.mark.parametrize("page", ["team.md", "deployment.md", "cluster.md"])
def test_some_test_runs_each_section_s_commands(page):
    tests = "".join(path.read_text() for path in Path(__file__).parent.rglob("*.py"))
    assert sections(page)
    assert [heading for heading in sections(page) if f'"{heading}"' not in tests] == []
