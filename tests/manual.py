"""Run the commands of the pages under docs/ as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import cmbml  # noqa: F401 (it turns telemetry off, also for the commands)

DOCS = Path(__file__).parents[1] / "docs"


def sections(page):
    """Return the shell commands under each heading of a page that has some."""
    _, *parts = re.split(r"^## (.*)$", (DOCS / page).read_text(), flags=re.MULTILINE)
    blocks = (
        re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL) for text in parts[1::2]
    )
    return {title: "".join(found) for title, found in zip(parts[::2], blocks, strict=True) if found}


def commands(page, heading, substitutes=()):
    """Return a section's commands, with its example addresses and paths replaced."""
    script = sections(page)[heading]
    for example, actual in dict(substitutes).items():
        assert example in script, f"{page}, {heading}: no {example}"
        script = script.replace(example, str(actual))
    return script


def activated(**variables):
    """Return the environment of a shell in which this Python's commands come first."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path} | {name: str(value) for name, value in variables.items()}


def shell(script, cwd, env=None):
    """Run a script that must succeed, and return what it printed."""
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=cwd,
        env=env or activated(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout
