"""Lets a killed run of `fit` go on from where it was."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from pyg_metapath.checks import check_seconds
from pyg_metapath.files import FilePath, check_format, check_writable, save_object
from pyg_metapath.ranks import Ranks
from pyg_metapath.train.job import first_difference

_FORMAT, _VERSION = "pyg_metapath checkpoint", 1


class Checkpoint:
    """One file, which only the first rank touches. All ranks must make each call.

    Attributes:
        saved: The `job` and the `state` that the file held at first, if it existed.
    """

    def __init__(self, path: FilePath, interval: float, ranks: Ranks) -> None:
        check_seconds("checkpoint_seconds", interval)
        self._path, self._interval, self._ranks = Path(path), interval, ranks
        self._job: Mapping[str, Any] = {}
        self._last = time.monotonic()
        self.saved = ranks.by_first(lambda: _read(self._path))

    def claim(self, job: Mapping[str, Any]) -> None:
        """Refuses a file from another job, and so never overwrites one."""
        self._job = {**self._job, **job}
        if self.saved and (name := first_difference(job, self.saved["job"])):
            raise ValueError(
                f"The checkpoint '{self._path}' is from a run that differs in its "
                f"{name}; choose another file, or delete it to start afresh"
            )

    def save(self, state: Callable[[], Any], now: bool) -> None:
        """Unless `now`, it does nothing before the interval has passed."""
        if not self._ranks.agree(
            now or time.monotonic() - self._last >= self._interval
        ):
            return
        header = {"format": _FORMAT, "version": _VERSION}
        contents = header | {"job": self._job, "state": state()}
        self._ranks.by_first(lambda: save_object(contents, self._path))
        self._last = time.monotonic()


def _read(path: Path) -> dict[str, Any] | None:
    check_writable(path)
    if not path.exists():
        return None
    with path.open("rb") as file:
        try:
            if damaged := ZipFile(file).testzip():  # Torch checks no sums.
                raise BadZipFile(damaged)
            file.seek(0)
            contents = torch.load(file, "cpu", weights_only=True)
        except Exception as error:  # A damaged file can raise nearly any kind.
            raise ValueError(f"'{path}' is damaged, or is not a {_FORMAT}") from error
    check_format(path, contents, _FORMAT, _VERSION)
    return contents
