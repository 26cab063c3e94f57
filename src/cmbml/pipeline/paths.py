"""Where the stages leave their results, relative to the project's root."""

from pathlib import Path

PARAMS = Path("params.yaml")
CHECKED = Path("data/checked.txt")
THEORY = Path("data/theory.txt")
MASKS = {name: Path(f"data/masks/{name}.fits") for name in ("kp2", "planck_t", "kq85")}
PAPER_MASKS = ("kp2", "planck_t")
METRICS = Path("reports/metrics.json")
QUADRATIC_METRICS = Path("reports/quadratic.json")
PLOTS = Path("reports/plots")
PAGE = Path("reports/page")
FIGURES = Path("reports/figures")
WORK = Path(".work")


def setup(survey: str) -> Path:
    """Return the file that holds a survey and its matrices."""
    return Path(f"data/surveys/{survey}.npz")


def skies(survey: str) -> Path:
    """Return the folder of a survey's simulated spectra."""
    return Path("data/skies", survey)


def data_docs(survey: str) -> Path:
    """Return the folder of the pages that show what the gate checked."""
    return Path("reports/validation", survey)


def validated(survey: str) -> Path:
    """Return the file whose presence says that a survey's skies passed the gate."""
    return Path(f"data/validated/{survey}.txt")


def search(network: str) -> Path:
    """Return the run folder of a network's grid search."""
    return Path("models/search", network)


def best_settings(network: str) -> Path:
    """Return the file with the settings of a search's best point."""
    return search(network) / "best.json"


def model(survey: str) -> Path:
    """Return a survey's model folder."""
    return Path("models", survey)


def training_run(survey: str) -> Path:
    """Return the run folder of a survey's training."""
    return Path("models/runs", survey)


def evaluation(survey: str) -> Path:
    """Return the run folder of a survey's evaluation."""
    return Path("data/evaluation", survey)


def quadratic(experiment: str) -> Path:
    """Return the run folder of an experiment with the quadratic estimator."""
    return Path("data/quadratic", experiment)
