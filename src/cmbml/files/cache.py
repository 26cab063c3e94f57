"""Set-ups kept on disk, so that only the first map of a survey pays for one."""

import hashlib
import os
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path

from cmbml import progress
from cmbml.errors import InputError
from cmbml.files.surveys import VERSION, read_setup, write_setup
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.setup import Setup, build_setup
from cmbml.sky.survey import Survey

MAX_CACHE_BYTES = 4 * 2**30


def cache_folder() -> Path:
    """Return $CMBML_CACHE, or the user's cache folder."""
    return Path(os.environ.get("CMBML_CACHE") or user_cache_path("cmbml"))


def cached_setup(survey: Survey) -> Setup:
    """Return a survey's set-up. A damaged entry is rebuilt, and a read-only cache is skipped."""
    path = cache_folder() / f"setup-{_entry_key(survey)}.npz"
    with suppress(OSError, InputError):
        setup = read_setup(path)
        with suppress(OSError):
            path.touch()
        return setup
    progress.say("Setting up this mask and beam; later runs will reuse the result.")
    setup = build_setup(build_linear_model(survey))
    with suppress(OSError):
        write_setup(path, setup)
        _drop_least_recently_used(path.parent)
    return setup


def _entry_key(survey: Survey) -> str:
    """Hash the survey and the code that computes its set-up."""
    digest = hashlib.sha256(f"{survey.key} {VERSION}".encode())
    for module in sorted(files("cmbml.sky").iterdir(), key=lambda entry: entry.name):
        if module.name.endswith(".py"):
            digest.update(module.read_bytes())
    return digest.hexdigest()[:32]


def _drop_least_recently_used(folder: Path) -> None:
    total = 0
    for entry in sorted(folder.glob("setup-*.npz"), key=lambda path: -path.stat().st_mtime):
        total += entry.stat().st_size
        if total > MAX_CACHE_BYTES:
            entry.unlink()
