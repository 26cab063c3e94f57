"""Headless Chromium, for pages on 127.0.0.1, and the MLflow UI of a project."""

import os
import re
import subprocess
import tempfile
from contextlib import contextmanager

from manual import activated, commands
from servers import PATIENCE_SECONDS, free_port, running, wait_until

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
    "--virtual-time-budget=20000",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


def render(address, *flags):
    """Return a page's HTML once its scripts have run."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["chromium", *_FLAGS, f"--user-data-dir={profile}", *flags, "--dump-dom", address]
        return subprocess.check_output(
            command, stderr=subprocess.DEVNULL, text=True, timeout=PATIENCE_SECONDS
        )


@contextmanager
def mlflow_ui(root):
    """Serve a project's store as docs/team.md says, and yield the address that it would open."""
    script = commands("team.md", "Compare runs", {"5000": free_port()})
    with running(script, cwd=root, env=activated(BROWSER="true")) as said:
        yield wait_until(lambda: re.search(r"is at (\S+)\n", said()), "the UI")[1]
