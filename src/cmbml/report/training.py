"""The report's section on the grid searches and the final trainings."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from cmbml.evaluation.results import Evaluation
from cmbml.files.runs import Run
from cmbml.report.axes import add_legend, label, look, panels
from cmbml.report.sections import Part, Plot, Section, Table

CURVES = {"loss": "training", "validation_loss": "validation"}


def training_section(
    evaluations: Sequence[Evaluation], trainings: Mapping[str, Run], searches: Sequence[Run]
) -> Section:
    """Show each search's points, and the curves of each survey's run in `trainings`."""
    parts: list[Part] = [
        "The loss is the paper's equation 18, for targets scaled to unit variance. Points of a "
        "grid are compared on validation skies alone, and on a short budget, which favours "
        "networks that learn fast.",
        *map(_grid_table, searches),
        Plot(
            "loss",
            _loss_figure(evaluations, trainings),
            "The final trainings. The training loss is a mean over each epoch, and the validation "
            "loss is taken at its end.",
        ),
        _dropout_table(evaluations, trainings),
    ]
    return Section("Search and training", parts)


def _final_loss(run: Run) -> float:
    return run.curves["validation_loss"][-1]


def _grid_table(search: Run) -> Table:
    points = sorted(search.children, key=_final_loss)
    rows = [
        [
            "{depth} × {width}".format(**point.params),
            *(str(point.params[key]) for key in ("length_scale", "learning_rate", "schedule")),
            *("yes" if point.params[key] else "no" for key in ("whiten", "linear_path")),
            f"{_final_loss(point):.4f}",
            "the paper's recipe" if point.name == "paper" else "",
        ]
        for point in points
    ]
    header = ["Layers", "Length scale", "Learning rate", "Schedule", "Whitened", "Linear path"]
    return Table(
        f"The grid for {search.tags['estimator']} on {search.tags['survey']}, best first. Epochs "
        f"for each point: {search.params['grid.epochs']}.",
        [*header, "Validation loss", "Note"],
        rows,
        [i for i, point in enumerate(points) if point.tags["best"] == "true"],
    )


def _loss_figure(evaluations: Sequence[Evaluation], trainings: Mapping[str, Run]) -> Figure:
    figure, axes = panels([e.survey.title for e in evaluations], row_height=2.2)
    for ax, evaluation in zip(axes, evaluations, strict=True):
        network = evaluation.network.name
        for curve, split in CURVES.items():
            losses = trainings[evaluation.survey.name].curves[curve]
            style = {"linestyle": "--", "markerfacecolor": "white"} if split == "training" else {}
            line = look(network, label=f"{network}, {split}", **style)
            ax.plot(np.arange(len(losses)) + 1, losses, **line)
        label(ax, "Epoch", "Loss")
    add_legend(figure)
    return figure


def _dropout_table(evaluations: Sequence[Evaluation], trainings: Mapping[str, Run]) -> Table:
    rows = []
    for evaluation in evaluations:
        run = trainings[evaluation.survey.name]
        rates = [
            f"{name.removeprefix('dropout_')} {curve[-1]:.2g}"
            for name, curve in run.curves.items()
            if name.startswith("dropout_")
        ]
        shape = "{depth} × {width}".format(**run.params)
        rows.append([evaluation.survey.title, evaluation.network.name, shape, ", ".join(rates)])
    header = ["Survey", "Network", "Layers", "Learned dropout rate on each layer's input"]
    return Table("The final networks.", header, rows)
