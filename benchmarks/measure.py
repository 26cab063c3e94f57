"""Ways to time a function or a whole command, and to give a baseline every core."""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count

T = TypeVar("T")

CORES = cpu_count()
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

_BYTES_IN_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def timed(function: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    """Return a function's result, and the shortest time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, min(times)


def product_seconds(rows: int, shapes: list[tuple[int, ...]], dtype: Any = np.float32) -> float:
    """Return the time of bare products of `rows` rows with matrices of these shapes."""
    sample, total = 4000, 0.0
    for shape in shapes:
        left, right = np.ones((sample, shape[0]), dtype), np.ones(shape, dtype)
        total += min(timeit.repeat(partial(np.matmul, left, right), number=1, repeat=5))
    return total * rows / sample


def in_new_process(name: str, *arguments: Any) -> Any:
    """Call ``module:function`` in a process that shares no imports or memory with this one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, name, *arguments).result()


def _call(name: str, *arguments: Any) -> Any:
    return pkgutil.resolve_name(name)(*arguments)


def run_python(folder: Path, *arguments: str) -> dict[str, float]:
    """Run Python in `folder`, with no cluster and with a cache and an MLflow store of its own.

    Returns the time and the largest process's peak memory. On Linux, that starts from this
    process's own peak, so call this from a small one.
    """
    own = {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db", "CMBML_CACHE": f"{folder}/cache"}
    environment = os.environ | own | {"CMBML_DASK_SCHEDULER": ""}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"python {' '.join(arguments[:8])} failed")
    return {
        "seconds": time.perf_counter() - start,
        "peak_gb": usage.ru_maxrss * _BYTES_IN_RSS_UNIT / 1e9,
    }
