"""What the files that we write have in common."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray

FilePath = str | os.PathLike[str]

_VALUES_PER_PASS = 2**18


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yields a place to write to, which then replaces `path` in one step."""
    path = Path(path).resolve()
    check_writable(path)
    with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        (partial := Path(folder, path.name)).touch()
        mode = (path if path.exists() else partial).stat().st_mode
        yield partial
        partial.chmod(mode)  # A writer may not have kept it.
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)


def save_object(contents: Any, path: FilePath) -> None:
    """`torch.save`, which alone would report a full disk as an internal error."""
    torch.save(contents, buffer := BytesIO())
    with replacing(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def check_writable(path: Path) -> None:
    """Makes the folder, so that a long job fails at its start and not at its end."""
    if path.exists() and not path.is_file():
        raise OSError(f"'{path}' is not a plain file")
    if path.parent.is_file():
        raise NotADirectoryError(f"'{path.parent}' is a file, not a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=path.parent).close()


def check_format(path: FilePath, header: Any, name: str, version: int) -> None:
    if not isinstance(header, dict) or header.get("format") != name:
        raise ValueError(f"'{path}' is not a {name}")
    if header.get("version") != version:
        raise ValueError(
            f"'{path}' has format version {header.get('version')}, but this release "
            f"reads version {version}; upgrade pyg_metapath"
        )


def digest(arrays: Iterable[NDArray[Any]], widen: bool = False) -> str:
    """Hashes arrays a part at a time. `widen` makes int32 and int64 hash alike."""
    state = xxhash.xxh3_128()
    for array in arrays:
        state.update(repr(array.shape).encode())
        dtype = np.int64 if widen and array.dtype == np.int32 else array.dtype
        step = max(1, _VALUES_PER_PASS // max(1, array[:1].size))
        for start in range(0, len(array), step):
            state.update(np.ascontiguousarray(array[start : start + step], dtype).data)
    return state.hexdigest()
