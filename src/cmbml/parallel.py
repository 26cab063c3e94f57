"""Independent tasks on local workers or a Dask cluster, with the same results on either."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from cmbml import progress
from cmbml.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    workers: int | None = None,
    description: str,
    threads: bool = False,
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in order.

    The tasks go to the Dask scheduler that CMBML_DASK_SCHEDULER names, if it is set, so they
    must return their results and touch no file. Otherwise they run here, on `workers` processes:
    by default CMBML_WORKERS, or one for each core. `threads` uses threads instead, which suits
    NumPy work. Each task gets one BLAS thread, so its rounding does not depend on any of this.
    """
    scheduler = os.environ.get("CMBML_DASK_SCHEDULER")
    if scheduler and tasks:
        from cmbml.cluster import run_on_cluster

        results = run_on_cluster(scheduler, function, tasks)
    else:
        count = min(workers or _default_workers(), max(len(tasks), 1))
        results = _run_here(function, tasks, count, threads)
    return progress.track(results, description, len(tasks))


def _default_workers() -> int:
    text = os.environ.get("CMBML_WORKERS") or str(cpu_count())
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"CMBML_WORKERS must be a whole number from 1, not {text!r}")
    return int(text)


def _run_here(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int, threads: bool
) -> Iterator[Result]:
    processes = {"backend": "loky", "inner_max_num_threads": 1}
    options = {"backend": "threading"} if threads else processes
    with threadpool_limits(1), parallel_config(n_jobs=workers, **options):
        yield from Parallel(return_as="generator")(delayed(function)(task) for task in tasks)
