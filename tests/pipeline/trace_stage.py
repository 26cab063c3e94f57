"""Run `cmbml ARGUMENTS`, recording the modules, files and parameters that it really reads.

Usage: python trace_stage.py FOLDER ARGUMENTS
"""

import json
import os
import sys
from pathlib import Path

import cmbml
from cmbml.cli import main
from cmbml.pipeline.params import Params

folder = Path(sys.argv.pop(1))
opened, keys = set(), set()
read = Params.read


def record_key(self, key, kind):
    keys.add(key)
    return read(self, key, kind)


def record_file(event, arguments):
    if event == "open" and isinstance(arguments[0], str | Path):
        path, _, flags = arguments
        if flags & os.O_ACCMODE == os.O_RDONLY:
            opened.add(path)


def in_project(paths):
    """Name files as dvc.yaml does, wherever the package is installed."""
    places = {Path(cmbml.__file__).resolve().parent: Path("src/cmbml"), Path.cwd(): Path()}
    for path in (Path(path).resolve() for path in paths):
        for place, name in places.items():
            if path.is_relative_to(place) and path.is_file() and path.suffix != ".pyc":
                yield str(name / path.relative_to(place))


Params.read = record_key
sys.addaudithook(record_file)
try:
    main()
finally:
    modules = [m.__file__ for name, m in sys.modules.items() if name.startswith("cmbml.")]
    trace = {"files": sorted(set(in_project([*opened, *modules]))), "params": sorted(keys)}
    (folder / f"{' '.join(sys.argv[1:])}.json").write_text(json.dumps(trace))
