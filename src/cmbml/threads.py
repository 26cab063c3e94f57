"""NumPy work on every core of this process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import current_thread, main_thread
from typing import TypeVar

from ducc0.misc import thread_pool_size
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


def thread_count() -> int:
    """Return the number of cores, or OMP_NUM_THREADS if that is fewer."""
    return thread_pool_size()


def map_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order. A lone item keeps BLAS's own threads.

    Those leave all other array work to one core, and spin on the rest while they wait. A caller
    that is itself a worker thread starts no more.
    """
    if len(items) == 1 or current_thread() is not main_thread():
        yield from map(function, items)
        return
    with _libraries().limit(limits=1), ThreadPoolExecutor(thread_count()) as pool:
        yield from pool.map(function, items)
