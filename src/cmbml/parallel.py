"""Independent tasks on local workers or a Dask cluster, with the same results on either."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from cmbml import progress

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

    Each task gets one BLAS thread, so that its rounding does not depend on the number of workers.
    `threads` suits NumPy work, which releases the GIL. `workers` defaults to one for each core.
    """
    options = (
        {"backend": "threading"} if threads else {"inner_max_num_threads": 1, "backend": "loky"}
    )
    with threadpool_limits(1), parallel_config(n_jobs=workers or -1, **options):
        results = Parallel(return_as="generator")(delayed(function)(task) for task in tasks)
        yield from progress.track(results, description, len(tasks))
