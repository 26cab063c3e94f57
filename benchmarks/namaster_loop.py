"""Time NaMaster on the maps in given.npz, on every core, and write found.npz.

This runs in NaMaster's own environment, which has no cmbml: python namaster_loop.py PROCESSES
"""

import multiprocessing
import sys
import time
from collections.abc import Callable

import numpy as np
import pymaster as nmt

given = dict(np.load("given.npz"))
mask, maps, lmax, processes = given["mask"], given["maps"], int(given["lmax"]), int(sys.argv[1])
options = {"n_iter": 0, "lmax": lmax, "lite": True}

start = time.perf_counter()
field = nmt.NmtField(mask, None, spin=0, beam=given["transfer"], **options)
workspace = nmt.NmtWorkspace.from_fields(field, field, nmt.NmtBin.from_lmax_linear(lmax, 1))
setup_seconds = time.perf_counter() - start


def estimate(share: int) -> list[np.ndarray]:
    """Return the decoupled C_ℓ, from ℓ = 2, of one process's share of the maps."""
    skies = np.array_split(maps, processes)[share]
    fields = (nmt.NmtField(mask, [sky], **options) for sky in skies)
    return [workspace.decouple_cell(nmt.compute_coupled_cell(f, f))[0] for f in fields]


def fastest(apply: Callable) -> tuple[np.ndarray, float]:
    """Return the spectra, and the shortest of several times."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        cl = np.concatenate(list(apply(estimate, range(processes))))
        times.append(time.perf_counter() - start)
    return cl, min(times)


if processes == 1:
    cl, seconds = fastest(map)
else:
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        cl, seconds = fastest(pool.map)
np.savez("found.npz", cl=cl, seconds=seconds, setup_seconds=setup_seconds, version=nmt.__version__)
