"""The saved form of an index. docs/large-graphs.md describes it."""

import os
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from pyg_metapath.archive import Archive, Arrays
from pyg_metapath.checks import check_int
from pyg_metapath.files import FilePath
from pyg_metapath.graph import EdgeType
from pyg_metapath.index.contents import Contents
from pyg_metapath.index.csr import Csr

_ARCHIVE = Archive("index", 1)


class StoredIndex(NamedTuple):
    contents: Contents
    rows: dict[EdgeType, Csr]
    fingerprints: dict[EdgeType, str]


def write(path: FilePath, stored: StoredIndex) -> None:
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


def read(path: Path, known_checksum: str | None) -> tuple[StoredIndex, str]:
    """Returns the index and its checksum. A known checksum spares verifying it."""
    header, arrays, checksum = _ARCHIVE.read(path, known_checksum)
    with _ARCHIVE.decoding(path):
        return _decode(header, arrays), checksum


def _decode(header: dict[str, Any], arrays: Arrays) -> StoredIndex:
    by_relation: list[dict[str, Any]] = [{"edge_id": None} for _ in header["relations"]]
    for key, array in arrays.items():
        number, name = key.split("/")
        array.flags.writeable = False
        by_relation[int(number)][name] = array
    stored = StoredIndex(Contents(**header["contents"]), {}, {})
    for relation, own in zip(header["relations"], by_relation, strict=True):
        hop = tuple(relation["hop"])
        stored.rows[hop] = Csr(
            max_degree=check_int("max_degree", relation["max_degree"], 0), **own
        )
        stored.fingerprints[hop] = relation["source"]
    return stored


class Watch:
    """Notices that a mapped file is being written over in place, as `cp` would do.
    Reading it then could crash. A file that was replaced or deleted stays whole."""

    def __init__(self, path: Path) -> None:
        self._path, self._descriptor = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._first = self._stamp()

    def check(self) -> None:
        if self._stamp() != self._first:
            raise ValueError(
                f"The index '{self._path}' has been written to since it was opened; "
                f"open it again"
            )

    def _stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns
