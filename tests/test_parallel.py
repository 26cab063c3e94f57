import os
import shutil
import signal
import sys
import time
from functools import partial

import numpy as np
import pytest
from manual import activated, commands, shell
from servers import dead_port, free_port, running, wait_until

from cmbml import cluster
from cmbml.errors import InputError
from cmbml.parallel import run_tasks
from cmbml.sky.linear_model import build_linear_model
from cmbml.sky.masks import stand_in_mask
from cmbml.sky.setup import build_setup
from cmbml.sky.simulate import blocks, pseudo_spectra
from cmbml.sky.survey import make_survey

distributed = pytest.importorskip("distributed")

BLOCKS = blocks(7, "train", 11_500)


@pytest.fixture(scope="module")
def simulate():
    survey = make_survey(stand_in_mask("kp2", 8), fwhm_arcmin=540, noise_uk_arcmin=200, lmax=8)
    model = build_linear_model(survey)
    return pseudo_spectra(model, build_setup(model))


@pytest.fixture(scope="module")
def local_spectra(simulate):
    return spectra(run_tasks(simulate, BLOCKS, workers=1, description="skies"))


def spectra(results):
    return np.concatenate([result["pseudo_cl"] for result in results])


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """The cluster of the docs, started in an empty folder, and a client to watch it with."""
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    here = {"scheduler.example.org": "127.0.0.1", "8786": port}
    start = partial(running, cwd=folder, env=activated(TMPDIR=folder))
    with (
        start(commands("cluster.md", "Start a scheduler", here), port=port),
        start(commands("cluster.md", "Add workers", here)),
        distributed.Client(f"tcp://127.0.0.1:{port}", set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(scheduler, monkeypatch):
    wait_until(lambda: len(scheduler.nthreads()) == 2, "two workers")
    monkeypatch.setenv("CMBML_DASK_SCHEDULER", scheduler.scheduler.address)
    return scheduler


@pytest.mark.parametrize("threads", [True, False])
def test_the_number_of_local_workers_changes_nothing(simulate, local_spectra, threads):
    results = run_tasks(simulate, BLOCKS, workers=2, threads=threads, description="skies")
    np.testing.assert_array_equal(spectra(results), local_spectra)


def test_one_worker_is_this_process(monkeypatch):
    monkeypatch.setenv("CMBML_WORKERS", "1")
    assert set(run_tasks(lambda _: os.getpid(), range(3), description="")) == {os.getpid()}


@pytest.mark.parametrize("value", ["0", "-1", "two", "1.5"])
def test_a_bad_worker_count_is_refused(monkeypatch, value):
    monkeypatch.setenv("CMBML_WORKERS", value)
    with pytest.raises(InputError, match="CMBML_WORKERS"):
        list(run_tasks(abs, [1], description=""))


def test_a_scheduler_that_is_down_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with dead_port() as port:
        monkeypatch.setenv("CMBML_DASK_SCHEDULER", f"tcp://127.0.0.1:{port}")
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            list(run_tasks(abs, [1], description=""))


@pytest.mark.slow
def test_a_cluster_gives_the_local_result_when_a_worker_is_killed(
    local_spectra, on_cluster, simulate, tmp_path
):
    workers = set(on_cluster.run(os.getpid).values())
    holding = tmp_path / "holding"

    def hang_once_midway(block):
        if block.index == 5 and not holding.exists():
            holding.with_suffix(".new").write_text(str(os.getpid()))
            holding.with_suffix(".new").rename(holding)
            time.sleep(600)
        return simulate(block) | {"pid": os.getpid()}

    stream = run_tasks(hang_once_midway, BLOCKS, description="skies")
    results = [next(stream)]
    wait_until(holding.exists, "a worker to reach the sixth block")
    victim = int(holding.read_text())
    assert victim in workers
    os.kill(victim, signal.SIGKILL)
    results += stream

    np.testing.assert_array_equal(spectra(results), local_spectra)
    assert results[5]["pid"] not in (victim, os.getpid())


@pytest.mark.slow
def test_a_task_s_error_reaches_the_caller(on_cluster):
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(lambda x: 1 / x, [2, 1, 0], description=""))


@pytest.mark.slow
def test_workers_with_other_code_are_refused(on_cluster, monkeypatch):
    monkeypatch.setattr(cluster, "_code_hash", lambda: "edited")
    with pytest.raises(InputError, match="other cmbml code"):
        list(run_tasks(abs, [1, 2], description=""))


@pytest.mark.slow
def test_the_pipeline_s_outputs_are_the_same_from_a_cluster(project, reproduced, on_cluster):
    for name in ("data/skies", "models/search", ".dvc/cache"):
        shutil.rmtree(project.root / name)
    here = {"tcp://scheduler.example.org:8786": on_cluster.scheduler.address}
    with distributed.get_task_stream(on_cluster) as stream:
        shell(commands("cluster.md", "Run the pipeline", here), project.root, project.environment())
    ours, local = project.lock(), reproduced.lock()
    # The gate's Data Docs hold the time at which they were written.
    assert [name for name in local if ours[name] != local[name] and "validate@" not in name] == []
    assert len({task["worker"] for task in stream.data}) == 2
    assert any(on_cluster.run(lambda: "keras" in sys.modules).values())
