"""A run that is killed in every long stage, and fills the disk, against one that went smoothly."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import small_project

pytestmark = pytest.mark.slow

TARGET = "evaluate@kp2"
# A stage, which of its writes it is killed in, and the output that must not be there afterwards.
KILLS = [
    ("setup", 1, "data/surveys/kp2.npz"),
    ("simulate", 2, "data/skies/kp2"),
    ("validate", 1, "data/validated/kp2.txt"),
    ("search", 2, "models/search/spectrum_net"),
    ("train", 2, "models/kp2"),
    ("evaluate", 2, "data/evaluation/kp2"),
]


def repro_and_kill(project, folder, stage, write):
    """Run DVC until `stage` hangs, kill it with all that it started, and return what it said."""
    marker, log = folder / f"{stage}.paused", folder / f"{stage}.log"
    pauser = Path(__file__).with_name("pause_stage.py")
    path = project.path_with(folder, f'"{sys.executable}" "{pauser}" "{marker}" {stage} {write}')
    with log.open("w") as output:
        dvc = subprocess.Popen(
            ["dvc", "repro", TARGET],
            cwd=project.root,
            env=project.environment(PATH=path, CMBML_WORKERS="2", JOBLIB_TEMP_FOLDER=str(folder)),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while not marker.exists():
            assert dvc.poll() is None, log.read_text()
            time.sleep(0.05)
    finally:
        if dvc.poll() is None:
            os.killpg(dvc.pid, signal.SIGKILL)
            dvc.wait()
    return log.read_text()


def fill_the_disk_under_simulation(project, folder):
    """Let no file of that stage grow past 50 kB."""
    command = f'[ "$2" = simulate ] && ulimit -f 100; "{sys.executable}" -m cmbml'
    done = project.run("dvc", "repro", TARGET, check=False, PATH=project.path_with(folder, command))
    assert done.returncode
    assert "File too large" in done.stdout
    assert "Traceback" not in done.stdout
    assert list((project.root / "data/skies").iterdir()) == []


def outputs(project):
    outs = (out for stage in project.lock().values() for out in stage.get("outs", []))
    return {o["path"]: o["md5"] for o in outs if not o["path"].startswith("reports/validation")}


def test_an_interrupted_run_with_two_workers_ends_as_a_smooth_one_with_one(reproduced, tmp_path):
    project, said = small_project.create(tmp_path / "project"), {}
    for stage, write, output in KILLS:
        said[stage] = repro_and_kill(project, tmp_path, stage, write)
        assert not (project.root / output).exists()
        assert output not in outputs(project)
        if stage == "simulate":
            fill_the_disk_under_simulation(project, tmp_path)
    assert "Resuming the search: 1 of 2 points are done" in said["train"]

    assert project.repro(TARGET) == [TARGET]
    assert {output for *_, output in KILLS} < outputs(project).keys()
    assert outputs(project).items() <= outputs(reproduced).items()
    assert not (project.root / ".work/search/spectrum_net").exists()
