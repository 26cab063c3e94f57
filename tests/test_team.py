"""docs/team.md: remotes and experiments, on the small project."""

import re
import shutil

import pytest
from manual import commands, shell
from mlflow import MlflowClient
from servers import free_port, running
from small_project import Project

pytestmark = pytest.mark.slow

SECRET = "dummy-secret"


def follow(project, heading, substitutes=()):
    return shell(commands("team.md", heading, substitutes), project.root, project.environment())


def runs(project):
    client = MlflowClient(f"sqlite:///{project.root}/mlflow.db")
    return client.search_runs([client.get_experiment_by_name("cmbml").experiment_id])


def names(project):
    return sorted(run.info.run_name for run in runs(project))


def teammate_of(project, folder):
    """Give the project a git remote, and return a clone from before its last commit is pushed."""
    project.run("git", "clone", "--quiet", "--bare", ".", folder / "origin.git")
    project.run("git", "remote", "add", "origin", folder / "origin.git")
    project.run("git", "push", "--quiet", "--set-upstream", "origin", "main")
    project.run("git", "clone", "--quiet", folder / "origin.git", folder / "teammate")
    return Project(folder / "teammate", project.env)


def share(project, teammate, reproduced):
    follow(project, "Push results")
    said = follow(teammate, "Pull results")
    assert re.findall("Running stage '(.*)'", said) == ["publish"]
    assert names(teammate) == names(reproduced)
    assert "2 of 2 models were new" in said
    assert teammate.run("git", "status", "--porcelain").stdout == ""


def test_a_folder_remote(project, reproduced, tmp_path):
    teammate = teammate_of(project, tmp_path)
    follow(project, "Use a shared folder", {"/mnt/shared/cmbml": tmp_path / "shared"})
    share(project, teammate, reproduced)


@pytest.mark.skipif(not shutil.which("rclone"), reason="rclone is not on PATH")
def test_an_s3_remote(project, reproduced, tmp_path):
    bucket, port = tmp_path / "s3" / "cmbml", free_port()
    bucket.mkdir(parents=True)
    (tmp_path / "empty").touch()
    isolated = dict.fromkeys(
        ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], f"{tmp_path}/empty"
    )
    project = Project(project.root, isolated | {"AWS_EC2_METADATA_DISABLED": "true"})
    teammate = teammate_of(project, tmp_path)
    serve = (
        f"rclone serve s3 --config /dev/null --addr 127.0.0.1:{port} --auth-key dummy,{SECRET} ."
    )
    with running(serve, cwd=bucket.parent, env=project.environment(), port=port):
        follow(project, "Use S3", {"https://s3.example.org": f"http://127.0.0.1:{port}"})
        project.run("git", "push")
        teammate.run("git", "pull")
        for person in (project, teammate):
            follow(person, "Set your S3 keys", {"YOUR_KEY": "dummy", "YOUR_SECRET": SECRET})
        share(project, teammate, reproduced)
    assert any(path.is_file() for path in bucket.rglob("*"))
    project.run("git", "add", "--all")
    assert project.run("git", "grep", "--cached", SECRET, check=False).returncode == 1


def test_an_experiment_shows_in_the_diffs_and_meets_the_champion(project, reproduced):
    for name, copy in (("mlflow.db", shutil.copy), ("mlruns", shutil.copytree)):
        copy(reproduced.root / name, project.root / name)
    said = follow(project, "Try a change")
    assert "Running stage 'simulate" not in said
    assert "cmbml-kp2_noisy-map_net version 2: " in said
    assert re.search(r"reports/metrics.json +kp2_noisy.map_net.error_cv( +\S+){3}", said)
    plots = (project.root / "dvc_plots" / "index.html").read_text()
    assert '"rev": "workspace"' in plots
    assert '"rev": "HEAD"' in plots


def test_a_queued_experiment_logs_to_the_checkout_s_store(project):
    try:
        said = follow(project, "Queue experiments", {"epochs=5,6": "epochs=5 train@kp2_noisy"})
    finally:
        project.run("dvc", "queue", "stop", "--kill")
    (run,) = runs(project)
    assert run.data.params["epochs"] == "5"
    assert run.data.tags["dvc.experiment"] in said
    assert run.info.artifact_uri.startswith(project.root.as_uri())
