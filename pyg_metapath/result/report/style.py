"""What all drawings share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACCENT, SECOND, MUTED, INK = "#2563eb", "#ea580c", "#b6bfcc", "#1f2937"
# Names from a graph may hold dollar signs, which Matplotlib would read as formulas.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: "Axes | None", title: str) -> "Axes":
    if ax is None:
        from matplotlib import pyplot  # Slow to import.

        ax = pyplot.subplots(figsize=(8, 4.5), layout="constrained")[1]
    ax.set_title(title, loc="left", color=INK, fontweight="bold")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def shorten(name: object, width: int) -> str:
    """Keeps both ends of a long name, and replaces what cannot be printed."""
    text = "".join(
        c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in str(name)
    )
    half = width // 2
    return text if len(text) <= width else f"{text[: half - 1]}…{text[-half:]}"
