"""Draws node types and the relations between them."""

import cmath
from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.graph import EdgeType
from pyg_metapath.metapath import MetaPath
from pyg_metapath.result.report.style import ACCENT, INK, LITERAL, MUTED, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES_SHOWN = 3


def draw_schema(
    ax: "Axes", data: HeteroData, target: str, marked: Sequence[MetaPath]
) -> None:
    """The type with the most neighbours stands in the middle, the others around it.
    One line stands for all relations between two types."""
    joining: dict[frozenset[str], list[EdgeType]] = {}
    for edge_type in graph.edge_types(data):
        joining.setdefault(frozenset(edge_type[::2]), []).append(edge_type)
    used = {graph.stored_type(data, hop) for path in marked for hop in path.edge_types}
    place = _lay_out(graph.node_types(data), [*joining])

    for pair, relations in joining.items():
        color = ACCENT if used.intersection(relations) else MUTED
        start, end = (place[t] for t in relations[0][::2])
        if len(pair) == 1:
            outward = start / abs(start) if start else 1j
            centre, middle = start + 0.19 * outward, start + 0.36 * outward
            points = [centre + cmath.rect(0.17, i * cmath.tau / 32) for i in range(33)]
        else:
            points, middle = [start, end], (start + end) / 2
        width = 3 if color == ACCENT else 1.2
        ax.plot([p.real for p in points], [p.imag for p in points], color, lw=width)
        box = {"boxstyle": "round,pad=0.15", "color": "white"}
        _write(
            ax,
            middle,
            _names(relations, used),
            7.5,
            ACCENT if color == ACCENT else INK,
            box,
        )
    for node_type, point in place.items():
        size = graph.infer_count(data, node_type)
        count = "" if size is None else f"\n{size:,}"
        fill, ink = (INK, "white") if node_type == target else ("#eef2f7", INK)
        box = {"boxstyle": "round,pad=0.4", "color": fill}
        _write(ax, point, shorten(node_type, 24) + count, 9, ink, box)
    ax.margins(0.14)
    ax.set_axis_off()


def _lay_out(types: list[str], pairs: list[frozenset[str]]) -> dict[str, complex]:
    hub = max(types, key=lambda t: sum(t in pair for pair in pairs))
    ring, rest = list[str](), [t for t in types if t != hub]
    while rest:  # Neighbours go side by side, so that few lines cross.
        ring.append(max(rest, key=lambda t: frozenset([t, *ring[-1:]]) in pairs))
        rest.remove(ring[-1])
    step = cmath.tau / max(len(ring), 1)
    return {hub: 0j} | {
        t: cmath.rect(1, cmath.pi - i * step) for i, t in enumerate(ring)
    }


def _names(relations: list[EdgeType], used: set[EdgeType]) -> str:
    """Lists the used relations first, and no "rev_r" beside its "r"."""
    mirrors = {graph.reverse_hop(relation) for relation in relations} - used
    own = sorted(
        (r for r in relations if r not in mirrors), key=lambda r: r not in used
    )
    names = [*dict.fromkeys(shorten(name, 24) for _, name, _ in own)]
    if len(names) > _NAMES_SHOWN:
        names[_NAMES_SHOWN - 1 :] = [f"and {len(names) - _NAMES_SHOWN + 1} more"]
    return "\n".join(names)


def _write(
    ax: "Axes", at: complex, text: str, size: float, color: str, box: dict[str, str]
) -> None:
    options = {"ha": "center", "va": "center", "size": size, "color": color, **LITERAL}
    ax.text(at.real, at.imag, text, bbox=box, **options)
