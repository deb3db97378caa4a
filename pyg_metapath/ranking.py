"""Which metapaths matter, as a table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from pyg_metapath.checks import check_int
from pyg_metapath.metapath import MetaPath

if TYPE_CHECKING:
    from pandas import DataFrame

_ROWS_SHOWN = 12


class PathScore(NamedTuple):
    r"""One line of a ranking. Losses are in nats for each validation node.

    Attributes:
        metapath: The path.
        importance: By how much it lowers the loss, beyond the root's own features and
            the paths taken before it. With :obj:`rank_by="attention"`, that instead.
        spread: The standard error of that fall in loss.
        important: Whether the fall is more than chance would give.
        alone: By how much it lowers the loss without any other path, or :obj:`None`
            if screening ruled it out before that was measured.
        attention: Its weight in the model; for HAHE, the mean over validation nodes.
        coverage: The share of labelled nodes that have an instance of it.
    """

    metapath: MetaPath
    importance: float
    spread: float
    important: bool
    alone: float | None
    attention: float
    coverage: float

    @property
    def verdict(self) -> str:
        if self.coverage == 0:
            return "no instances"
        if self.alone is None:
            return "screened out"
        return "important" if self.important else "no clear gain"

    def cells(self) -> list[str]:
        """Formats the entry under :attr:`Ranking.COLUMNS`."""
        return [
            f"{self.importance:z.3f}",
            f"±{self.spread:.3f}",
            "" if self.alone is None else f"{self.alone:z.3f}",
            f"{self.attention:.2f}",
            "<1%" if 0 < self.coverage < 0.01 else f"{self.coverage:.0%}",
            self.verdict,
            str(self.metapath),
        ]


class Ranking(list[PathScore]):
    r"""The paths that were examined, best first. Prints as a table."""

    COLUMNS = "importance spread alone attention coverage verdict metapath".split()  # noqa: SIM905

    def top(self, k: int) -> list[MetaPath]:
        r"""Returns the best :obj:`k` paths, as samplers and :func:`fit` take them."""
        return [entry.metapath for entry in self[: check_int("k", k, 1)]]

    def to_frame(self) -> "DataFrame":
        r"""Returns a pandas data frame, indexed by rank, with the paths as text."""
        from pandas import DataFrame, RangeIndex  # Slow to import.

        rows = [entry._replace(metapath=str(entry.metapath)) for entry in self]  # type: ignore[arg-type]
        frame = DataFrame(rows, RangeIndex(1, len(self) + 1, name="rank"))
        return frame.astype({"alone": float})

    def table(self, max_rows: int | None = None) -> str:
        r"""Returns the table as text."""
        rows = [["rank", *self.COLUMNS]]
        rows += ([str(i), *e.cells()] for i, e in enumerate(self[:max_rows], start=1))
        lines = [align(rows, num_text_columns=2)]
        if rest := self[len(rows) - 1 :]:
            empty = sum(entry.coverage == 0 for entry in rest)
            lines.append(f"... and {len(rest):,} more, {empty:,} without instances")
        return "\n".join([*lines, *self._stand_ins()])

    def _stand_ins(self) -> Iterator[str]:
        """Accounts for the important paths that have no weight in the model."""
        used = [e.metapath for e in self if e.attention > 0]
        for rank, entry in enumerate(self, start=1):
            if entry.important and entry.attention == 0:
                for path in used:
                    if entry.metapath in path.prefixes():
                        yield f"In place of {rank}, the model has its extension: {path}"
                        break

    def __repr__(self) -> str:
        return self.table(_ROWS_SHOWN)


def align(rows: list[list[str]], num_text_columns: int) -> str:
    """Lays out a table whose last columns are text, and whose others are numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ">" * (len(widths) - num_text_columns) + "<" * num_text_columns
    cells = (map("{:{}{}}".format, row, sides, widths) for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in cells)
