"""A file of arrays under a JSON header: safetensors, with a version and a checksum."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from pyg_metapath.files import FilePath, check_format, digest, replacing

Arrays = dict[str, NDArray[Any]]

_MISFITS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


class Archive(NamedTuple):
    """A kind of file, such as `Archive("index", 1)`."""

    kind: str
    version: int

    def write(self, path: FilePath, header: dict[str, Any], arrays: Arrays) -> None:
        stamp = {"format": f"pyg_metapath {self.kind}", "version": self.version}
        text = json.dumps(stamp | header)
        metadata = {"header": text, "checksum": _checksum(text, arrays)}
        with replacing(path) as partial:
            try:
                safetensors.numpy.save_file(arrays, partial, metadata)
            except SafetensorError as error:
                raise OSError(f"Cannot write '{path}': {error}") from None

    def read(
        self, path: Path, known_checksum: str | None = None
    ) -> tuple[dict[str, Any], Arrays, str]:
        """Returns the header, the arrays mapped into memory, and the checksum. A known
        checksum spares verifying it."""
        name = f"pyg_metapath {self.kind}"
        path.open("rb").close()  # Unlike the library's, its errors name the file.
        try:
            with safe_open(path, "pt") as file:  # Only torch gets views of the mapping.
                metadata = file.metadata() or {}
                text, checksum = metadata.get("header", "{}"), metadata.get("checksum")
                check_format(path, header := json.loads(text), name, self.version)
                arrays = {k: file.get_tensor(k).numpy() for k in file.offset_keys()}
        except (SafetensorError, json.JSONDecodeError, TypeError) as error:
            raise ValueError(
                f"'{path}' is truncated, or is not a {name} ({error})"
            ) from None
        if checksum != (known_checksum or _checksum(text, arrays)):
            cause = (
                "has been replaced since it was opened"
                if known_checksum
                else "is damaged"
            )
            raise ValueError(f"The {self.kind} '{path}' {cause}")
        return header, arrays, checksum

    @contextmanager
    def decoding(self, path: FilePath) -> Iterator[None]:
        """Blames the file for what goes wrong while its contents are put to use."""
        try:
            yield
        except _MISFITS as error:
            raise ValueError(
                f"The {self.kind} '{path}' is malformed ({error!r})"
            ) from error


def _checksum(header: str, arrays: Arrays) -> str:
    names = sorted(arrays)
    text = header + repr([(name, arrays[name].dtype.str) for name in names])
    parts = (np.atleast_1d(arrays[name]) for name in names)
    return digest([np.frombuffer(text.encode(), np.uint8), *parts])
