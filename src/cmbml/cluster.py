"""joblib on an existing Dask cluster.

joblib's own Dask backend does not do here. It scatters large arguments, which are lost with the
worker that holds them; it never reports a task that Dask gave up on; and with a single worker it
runs the tasks in the calling process.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from joblib import Parallel, ParallelBackendBase, delayed
from threadpoolctl import threadpool_limits

from cmbml import progress
from cmbml.errors import InputError

_FEWEST_QUEUED = 16  # leaves work for workers that join late, and makes an adaptive cluster grow
_CONNECT_SECONDS = 10
_ONE_AT_A_TIME = threading.Lock()


def run_on_cluster(
    scheduler: str, function: Callable[[Any], Any], tasks: Sequence[Any]
) -> Iterator[Any]:
    """Yield `function(task)` for each task, in order. A lost worker's tasks are run again."""
    try:
        import cloudpickle
        import dask
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError as error:
        raise InputError("CMBML_DASK_SCHEDULER needs Dask: install the `cluster` extra") from error

    quiet = {"distributed.admin.large-graph-warning-threshold": "4GB"}
    with dask.config.set(quiet), _connect(scheduler) as client:
        if not client.nthreads():
            progress.say(f"Waiting for a worker to join {scheduler}")
        # The function holds the matrices. As a task's result it is sent once, and the scheduler
        # can make it again if every worker that had it dies.
        shared = client.submit(_load, cloudpickle.dumps(function), _code_hash(), pure=False)
        parallel = Parallel(backend=_Backend(client, shared), return_as="generator")
        try:
            yield from parallel(delayed(function)(task) for task in tasks)
        except KilledWorker as error:
            raise InputError("a task killed several Dask workers: give them more memory") from error
        except FutureCancelledError as error:
            raise InputError(f"lost the Dask scheduler {scheduler}: run the stage again") from error


def _connect(scheduler: str) -> Any:
    from distributed import Client

    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"CMBML_DASK_SCHEDULER: no Dask scheduler answers at {scheduler} ({error}); "
            "start it, or unset the variable to work on this machine"
        ) from error


class _Backend(ParallelBackendBase):
    """Submits each of joblib's tasks to Dask, with `shared` in place of its function."""

    supports_retrieve_callback = True

    def __init__(self, client: Any, shared: Any) -> None:
        super().__init__(nesting_level=0)
        self._client, self._shared = client, shared

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(sum(self._client.nthreads().values()), _FEWEST_QUEUED)

    def submit(self, func: Any, callback: Any = None) -> Any:
        tasks = [task for _, (task,), _ in func.items]
        future = self._client.submit(_run, self._shared, tasks, _code_hash(), pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        return out.result()


@cache
def _code_hash() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _require_code(expected: str) -> None:
    """Refuse to work with other code than the caller's, whose stage DVC would record as run."""
    if _code_hash() != expected:
        raise InputError("a Dask worker has other cmbml code: install this version and restart it")


def _load(pickled: bytes, code: str) -> Any:
    import cloudpickle

    _require_code(code)
    return cloudpickle.loads(pickled)


def _run(function: Callable[[Any], Any], tasks: list[Any], code: str) -> list[Any]:
    """Run tasks on a worker. Its threads take turns: thread limits and seeds are process-wide."""
    _require_code(code)
    with _ONE_AT_A_TIME, threadpool_limits(1):
        return [function(task) for task in tasks]
