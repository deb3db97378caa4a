"""The HTML report."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from pyg_metapath.files import FilePath, replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyg_metapath.result import FitResult

_ROWS_SHOWN, _MAX_ROWS = 6, 200
_PLOTS = "schema", "importance", "attention", "embeddings", "learning_curves"


def write_report(result: "FitResult", path: FilePath) -> None:
    templates = Environment(
        loader=PackageLoader("pyg_metapath.result.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
    )
    page = templates.get_template("page.html").render(
        result=result,
        model=type(result.model).__name__,
        shown=result.ranking[:_ROWS_SHOWN],
        folded=result.ranking[_ROWS_SHOWN:_MAX_ROWS],
        plots={name: _draw(getattr(result.plot, name)) for name in _PLOTS},
        example=result.explain(int(result.split.val[0])),
    )
    with replacing(path) as partial:
        partial.write_text(page, "utf-8")


def _draw(plot: Callable[["Axes"], object]) -> str:
    """Returns an SVG in base 64. Within an <img>, nothing in it can run."""
    from matplotlib import rc_context  # Slow to import.
    from matplotlib.figure import Figure

    figure, svg = Figure((7, 4.2), layout="constrained"), io.BytesIO()
    # The browser sets the text, in fonts that have the glyphs which ours lack.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        plot(figure.subplots())
        figure.savefig(svg, format="svg", dpi=150)
    return base64.b64encode(svg.getvalue()).decode()
