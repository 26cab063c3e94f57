"""A copy of the project whose real pipeline runs in about a minute, and ways to drive it."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
_COPIED = [".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", "dvc.yaml", "params.yaml"]


def _survey(mask, network, noise_uk_arcmin, sky_lmax):
    setup = {"mask": f"data/masks/{mask}.fits", "nside": 8, "fwhm_arcmin": 600, "lmax": 8}
    setup |= {"noise_uk_arcmin": noise_uk_arcmin, "sky_lmax": sky_lmax}
    return {"setup": setup, "network": network}


def _grid(paper_recipe):
    axes = {"depth": [1], "width": [16], "length_scale": [0.1], "learning_rate": [0.003]}
    return axes | {"schedule": ["cosine"], "paper_recipe": paper_recipe, "skies": 500, "epochs": 1}


def _experiments():
    """Two are the fewest that use all of the stage's code."""
    lensing = {"kind": "lensing", "pixels": 64, "pixel_arcmin": 4, "noise_uk_arcmin": 10}
    lensing |= {"fwhm_arcmin": 1.5, "lmin": 2, "lmax": 2000}
    modulation = {"kind": "transport", "target": {"nu": 2.1, "rho": 0.2}, "t0": 1.5}
    potential = {"modulation": modulation, "xi": "gradient", "prior": {"nu": 5, "rho": 3}}
    model = {"shape": [256], "extent": [10], "spectrum": {"nu": 2, "rho": 0.2}}
    field = {"kind": "field", "draws": 4, "modes": 5, "model": model | {"potentials": [potential]}}
    return {"lensing": lensing, "e1": field}


SMALL = {
    "surveys": {
        "kp2": _survey("kp2", "spectrum_net", 0, 16),
        "kp2_noisy": _survey("kp2", "map_net", 440, 32),
    },
    "skies": {"train": 4000, "validation": 2000, "test": 2000},
    "search.spectrum_net.grid": _grid(paper_recipe=True),
    "search.map_net.grid": _grid(paper_recipe=False),
    **{
        f"train.{network}.{name}": value
        for network in ("spectrum_net", "map_net")
        for name, value in {"width": 16, "epochs": 3, "passes": 16}.items()
    },
    "evaluate.bin_start": 5,
    "evaluate.response_skies": 100,
    "quadratic": _experiments(),
}


def change(document, changes):
    """Set values in nested mappings, by dotted key, and return the whole."""
    for key, value in changes.items():
        *parents, name = key.split(".")
        block = document
        for parent in parents:
            block = block[parent]
        block[name] = value
    return document


@dataclass(frozen=True)
class Project:
    """A git repository with the pipeline. Its stages run the installed package."""

    root: Path
    env: dict = field(default_factory=dict)

    def environment(self, **changes):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "DVC_"))}
        own = {"PATH": path, "CMBML_WORKERS": "1", "DVC_NO_ANALYTICS": "1"}
        own |= {"DVC_SITE_CACHE_DIR": f"{self.root}.site-cache"}
        return inherited | own | self.env | changes

    def run(self, *command, check=True, **env):
        """Run a command in the root, with more environment variables; `stdout` has all it says."""
        done = subprocess.run(
            [str(part) for part in command],
            cwd=self.root,
            env=self.environment(**env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert not (check and done.returncode), done.stdout
        return done

    def repro(self, *arguments, **env):
        """Run `dvc repro`, and return the stages that it ran."""
        said = self.run("dvc", "repro", *arguments, **env).stdout.splitlines()
        return [line.split("'")[1] for line in said if line.startswith("Running stage '")]

    def lock(self):
        """Return what dvc.lock records of each stage."""
        return YAML(typ="safe").load(self.root / "dvc.lock")["stages"]

    def path_with(self, folder, command):
        """Return a PATH on which `cmbml` is this shell command, with its arguments appended."""
        folder.mkdir(exist_ok=True)
        (folder / "cmbml").write_text(f'#!/bin/sh\n{command} "$@"\n')
        (folder / "cmbml").chmod(0o755)
        return f"{folder}{os.pathsep}{self.environment()['PATH']}"

    def set_params(self, changes):
        """Edit params.yaml, by dotted key."""
        yaml, path = YAML(), self.root / "params.yaml"
        yaml.dump(change(yaml.load(path), changes), path)

    def commit(self, message):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", message)

    def copy(self, root):
        """Return a copy with the outputs and DVC's cache, but not the MLflow store."""
        shutil.copytree(self.root, root, ignore=shutil.ignore_patterns("mlflow.db*", "mlruns"))
        return Project(root)


def create(root):
    """Make a repository from the working tree, with small parameters and no results yet."""
    shutil.copytree(ROOT / "src", root / "src", ignore=shutil.ignore_patterns("__pycache__"))
    (root / ".dvc").mkdir()
    for name in _COPIED:
        shutil.copy(ROOT / name, root / name)
    project = Project(root)
    project.set_params(SMALL)
    project.run("git", "init", "--quiet", "--initial-branch=main")
    settings = {"user.name": "test", "user.email": "test@example.org", "commit.gpgsign": "false"}
    for name, value in settings.items():
        project.run("git", "config", name, value)
    project.commit("Start")
    return project


def reproduce(root):
    """Create the project and run all of it, leaving in `traces(root)` what each stage read."""
    project = create(root)
    tracer = f'"{sys.executable}" "{ROOT}/tests/pipeline/trace_stage.py" "{traces(root)}"'
    project.repro(PATH=project.path_with(traces(root), tracer))
    project.commit("Reproduce")
    return project


def traces(root):
    return root.with_name(f"{root.name}.traces")
