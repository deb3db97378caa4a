"""The saved form of an index. docs/large-graphs.md describes it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from pyg_metapath.files import FilePath, check_format, digest, replacing
from pyg_metapath.graph import EdgeType
from pyg_metapath.index.contents import Contents
from pyg_metapath.index.csr import Csr

_FORMAT, _VERSION = "pyg_metapath index", 1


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
    header = json.dumps(
        {
            "format": _FORMAT,
            "version": _VERSION,
            "contents": vars(stored.contents),
            "relations": relations,
        }
    )
    metadata = {"header": header, "checksum": _checksum(header, arrays)}
    with replacing(path) as partial:
        try:
            safetensors.numpy.save_file(arrays, partial, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write '{path}': {error}") from None


def read(path: Path, known_checksum: str | None) -> tuple[Stored, str]:
    """Returns the index and its checksum. A known checksum spares verifying it."""
    path.open("rb").close()  # Unlike the library's, its errors name the file.
    try:
        with safe_open(path, "pt") as file:  # Only torch gets views of the mapping.
            metadata = file.metadata() or {}
            text, checksum = metadata.get("header", "{}"), metadata.get("checksum")
            check_format(path, header := json.loads(text), _FORMAT, _VERSION)
            arrays = {key: file.get_tensor(key).numpy() for key in file.offset_keys()}
    except (SafetensorError, json.JSONDecodeError) as error:
        raise ValueError(
            f"'{path}' is truncated, or is not a {_FORMAT} ({error})"
        ) from None
    if checksum != (known_checksum or _checksum(text, arrays)):
        cause = (
            "has been replaced since it was opened" if known_checksum else "is damaged"
        )
        raise ValueError(f"The index '{path}' {cause}")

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


def _checksum(header: str, arrays: dict[str, NDArray[Any]]) -> str:
    names = sorted(arrays)
    text = header + repr([(name, arrays[name].dtype.str) for name in names])
    return digest([np.frombuffer(text.encode(), np.uint8), *(arrays[n] for n in names)])
