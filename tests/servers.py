"""Servers on loopback that a test starts and stops."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE_SECONDS = 240


@contextmanager
def dead_port():
    """Yield a port that is held, so that nothing else answers there, but refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def free_port():
    with dead_port() as port:
        return port


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


@contextmanager
def running(script, *, cwd, env, port=None):
    """Run a shell script in the background until the block ends, with all that it starts.

    Waits for `port` to answer. Yields a function that returns the script's output so far, and
    fails if the script has ended.
    """
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

        def said():
            output = Path(log.name).read_text()
            assert process.poll() is None, f"{script} ended early:\n{output}"
            return output

        try:
            if port:
                wait_until(lambda: said() and _is_listening(port), script)
            yield said
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
