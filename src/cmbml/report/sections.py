"""What the report is made of. All text is plain: the page escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    """A figure, which is embedded in the page and saved beside it as `name`.png."""

    name: str
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells. A row of one cell is a heading; those in `marked` stand out."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: Sequence[int] = ()


Part = str | Plot | Table


@dataclass(frozen=True)
class Section:
    """A heading, then paragraphs, figures and tables in order."""

    title: str
    parts: Sequence[Part]
