"""Every command and public function as users call it, on a small input and a large one."""

import os
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import in_new_process, run_python, timed

_SURVEY = "--mask galaxy.fits --fwhm-arcmin 60"
_OTHER = "--mask tapered.fits --fwhm-arcmin 60 --noise-uk-arcmin 30"
_OUTPUTS = "--out s.ecsv --sacc s.sacc --plot s.png"
_PATCH = "--pixel-arcmin 1.7 --noise-uk-arcmin 8 --fwhm-arcmin 2 --overwrite"


def commands() -> dict[str, Any]:
    """Measure the time and peak memory of each command and function."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        in_new_process("benchmarks.inputs:write_inputs", folder)
        rows = []
        for command, given, arguments in _command_lines():
            figures = run_python(folder, "-m", "cmbml", *arguments.split())
            print(f"{command} on {given}: {figures['seconds']:.2f} s", flush=True)
            rows.append({"call": command, "input": given} | figures)
        functions = in_new_process("benchmarks.commands:functions", folder)
    return {"commands": rows, "functions": functions}


def functions(folder: Path) -> list[dict[str, Any]]:
    """Time each function after the imports, then call it again to trace what it allocates."""
    os.environ["CMBML_CACHE"] = str(folder / "cache")
    rows = []
    for name, given, call in _calls(folder):
        _, seconds = timed(call, 2)
        tracemalloc.start()
        call()
        peak_gb = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
        rows.append({"call": name, "input": given, "seconds": seconds, "peak_gb": peak_gb})
    return rows


def _command_lines() -> Iterator[tuple[str, str, str]]:
    """Yield each command's name, a description of its input, and its arguments."""

    def many(count: int) -> str:
        return " ".join(f"many{index}.fits" for index in range(count))

    yield "--help", "", "--help"
    yield "example", "", "example example"
    for given, arguments in {
        "Nside 128, first time, three outputs": f"sky128.fits {_SURVEY} {_OUTPUTS}",
        "the same again": f"sky128.fits {_SURVEY} {_OUTPUTS}",
        "the same, terminal only": f"sky128.fits {_SURVEY}",
        "Nside 512, weights at Nside 256, first time": f"sky512.fits {_OTHER} --lmax 24",
        "Nside 128, `--lmax 64`, first time": f"sky128.fits {_OTHER} --lmax 64",
        "Nside 2048 in Planck's layout, 1.6 GB, first time": "planck.fits --mask-field TMASK "
        f"--fwhm-arcmin 5 {_OUTPUTS}",
        "100 files at Nside 128": f"{many(100)} {_SURVEY} --out s.ecsv",
        "1,000 files": f"{many(1000)} {_SURVEY} --out s.ecsv",
    }.items():
        yield "estimate", given, f"estimate {arguments}"
    for method, counts in {"master": (100,), "wiener": (100,), "gibbs": (1, 10)}.items():
        for count in counts:
            arguments = f"estimate {many(count)} {_SURVEY} --method {method} --out s.ecsv"
            yield f"estimate --method {method}", f"{count} at Nside 128", arguments
    yield "fit", "Nside 64, `--lmax 16`", f"fit {_OTHER} --nside 64 --lmax 16 --out small"
    yield "fit", "Nside 128", f"fit {_SURVEY} --out model"
    for count in (1, 100, 1000):
        arguments = f"estimate {many(count)} --model model --out s.ecsv"
        yield "estimate --model", f"{count:,} at Nside 128", arguments
    yield "publish", "one model folder", "publish model"
    yield "registry list", "one version", "registry list"

    for size, shape in {"small": "301x420", "large": "950x1331"}.items():
        given = f"CMB, {shape.replace('x', ' × ')}"
        simulate = f"quadratic simulate --shape {shape} {_PATCH} --out cmb.npy"
        lensing = f"quadratic lensing cmb.npy {_PATCH} --lmin 50 --lmax 2500 --out kappa.npy"
        yield "quadratic simulate", given, simulate
        yield "quadratic lensing", given, lensing
        yield "quadratic lensing", f"{given}, with holes", f"{lensing} --mask holes_{size}.npy"
    for size, given in {"small": "field, 189 × 230", "large": "field, 601 × 726"}.items():
        model = f"--model {size}.yaml --overwrite"
        yield "quadratic simulate", given, f"quadratic simulate {model} --out field.npy"
        yield "quadratic field", given, f"quadratic field field.npy {model} --out phi.npy"


def _calls(folder: Path) -> Iterator[tuple[str, str, Callable[[], Any]]]:
    # These imports stay out of the process that starts the commands, whose memory they inherit.
    from functools import partial

    import healpy as hp
    import numpy as np

    import cmbml
    from benchmarks.inputs import FIELD_SHAPES
    from cmbml.files.field_models import read_field_model
    from cmbml.quadratic.field import estimate_field, simulate_field
    from cmbml.quadratic.lensing import Instrument, reconstruct, simulate_lensing

    mask = hp.read_map(folder / "galaxy.fits")
    maps = np.array([hp.read_map(folder / f"many{index}.fits") for index in range(1000)])
    cached = "Nside 128, set-up on disk"
    yield "cmbml.estimate", cached, partial(cmbml.estimate, maps[0], mask, fwhm_arcmin=60)
    yield "cmbml.prepare", cached, partial(cmbml.prepare, mask, fwhm_arcmin=60)
    analysis = cmbml.prepare(mask, fwhm_arcmin=60)
    for count in (1, 100, 1000):
        yield (
            "Analysis.estimate",
            f"{count:,} at Nside 128",
            partial(analysis.estimate, maps[:count]),
        )
    for count in (100, 1000):
        result = analysis.estimate(maps[:count])
        yield "Result.write", f"ECSV of {count:,} maps", partial(result.write, folder / "r.ecsv")

    rng, instrument = np.random.default_rng(0), Instrument(1.7, 8, 2)
    for shape in ((301, 420), (950, 1331)):
        given, draw = "{} × {}".format(*shape), partial(simulate_lensing, shape, instrument, rng)
        yield "simulate_lensing", given, draw
        yield (
            "reconstruct",
            given,
            partial(reconstruct, draw().lensed, instrument, lmin=50, lmax=2500),
        )
    for size, sides in FIELD_SHAPES.items():
        given, model = "{} × {}".format(*sides), read_field_model(folder / f"{size}.yaml")
        yield "simulate_field", given, partial(simulate_field, model, rng)
        yield "estimate_field", given, partial(estimate_field, simulate_field(model, rng)[0], model)
