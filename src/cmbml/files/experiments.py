"""An experiment with the quadratic estimator, as a run folder with an archive of its arrays."""

from dataclasses import dataclass
from pathlib import Path

from cmbml.arrays import Array
from cmbml.files.archive import read_arrays, write_arrays
from cmbml.files.runs import Run, read_run, write_run

FILE = "arrays.npz"
VERSION = 1
_KIND = "quadratic experiment"


@dataclass(frozen=True, eq=False)
class Record:
    """The run, whose params are the settings and whose metrics the scores, and what to draw."""

    run: Run
    arrays: dict[str, Array]

    @property
    def name(self) -> str:
        """The experiment's name in `params.yaml`."""
        return self.run.tags["experiment"]

    def group(self, name: str) -> dict[str, Array]:
        """Return the arrays that are stored as ``name/key``, by key."""
        keys = (key for key in self.arrays if key.startswith(f"{name}/"))
        return {key.removeprefix(f"{name}/"): self.arrays[key] for key in keys}


def write_experiment(folder: Path, record: Record) -> None:
    """Write a record into `folder`."""
    write_arrays(folder / FILE, _KIND, VERSION, record.arrays)
    write_run(folder, record.run)


def read_experiment(folder: Path) -> Record:
    """Read what `write_experiment` wrote."""
    return Record(read_run(folder), read_arrays(folder / FILE, _KIND, VERSION))
