"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from cmbml.progress import track
from cmbml.report.sections import Plot, Section
from cmbml.report.style import save_figure

TITLE = "Full-sky CMB spectra from masked maps"


def write_page(folder: Path, sections: Sequence[Section]) -> None:
    """Make `folder`, with index.html, and each of its embedded figures as a PNG."""
    folder.mkdir()
    images = {}
    plots = [part for section in sections for part in section.parts if isinstance(part, Plot)]
    for plot in track(plots, "Drawing figures"):
        path = folder / f"{plot.name}.png"
        save_figure(plot.figure, path)
        images[plot.name] = b64encode(path.read_bytes()).decode("ascii")
    templates = Environment(
        loader=PackageLoader("cmbml.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("page.html").render(title=TITLE, sections=sections, images=images)
    (folder / "index.html").write_text(page, encoding="utf-8")
