"""The saved form of an index. docs/large-graphs.md describes it."""

from pathlib import Path
from typing import Any, NamedTuple

from pyg_metapath.archive import Archive
from pyg_metapath.files import FilePath
from pyg_metapath.graph import EdgeType
from pyg_metapath.index.contents import Contents
from pyg_metapath.index.csr import Csr

_ARCHIVE = Archive("index", 1)


class Stored(NamedTuple):
    contents: Contents
    rows: dict[EdgeType, Csr]
    fingerprints: dict[EdgeType, str]


def write(path: FilePath, stored: Stored) -> None:
    arrays = {
        f"{number}/{name}": array
        for number, csr in enumerate(stored.rows.values())
        for name, array in csr.arrays.items()
    }
    relations = [
        {"hop": hop, "max_degree": csr.max_degree, "source": stored.fingerprints[hop]}
        for hop, csr in stored.rows.items()
    ]
    _ARCHIVE.write(
        path, {"contents": vars(stored.contents), "relations": relations}, arrays
    )


def read(path: Path, known_checksum: str | None) -> tuple[Stored, str]:
    """Returns the index and its checksum. A known checksum spares verifying it."""
    header, arrays, checksum = _ARCHIVE.read(path, known_checksum)
    by_relation: list[dict[str, Any]] = [{"edge_id": None} for _ in header["relations"]]
    for key, array in arrays.items():
        number, name = key.split("/")
        array.flags.writeable = False
        by_relation[int(number)][name] = array
    stored = Stored(Contents(**header["contents"]), {}, {})
    for relation, own in zip(header["relations"], by_relation, strict=True):
        hop = tuple(relation["hop"])
        stored.rows[hop] = Csr(max_degree=relation["max_degree"], **own)
        stored.fingerprints[hop] = relation["source"]
    return stored, checksum
