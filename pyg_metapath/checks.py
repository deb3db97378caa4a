"""Checks of the numbers, choices and seeds that several public functions take."""

import operator
from collections.abc import Collection
from typing import Any

import torch


def check_int(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Returns `value` as an `int` in `[low, high]`."""
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise TypeError(f"'{name}' must be an integer (got {value!r})")
    if number < low or (high is not None and number > high):
        allowed = f"at least {low}" if high is None else f"in [{low}, {high}]"
        raise ValueError(f"'{name}' must be {allowed} (got {number})")
    return number


def check_rate(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value < 1:
        raise ValueError(f"'{name}' must be a number in [0, 1) (got {value!r})")
    return value


def check_seconds(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not value >= 0:
        raise ValueError(f"'{name}' must be at least 0 (got {value!r})")
    return value


def check_seed(seed: Any) -> int:
    """Accepts what `torch.manual_seed` does, and returns 64 unsigned bits."""
    if type(seed) is int and 0 <= seed < 2**64:
        return seed
    return check_int("seed", seed, -(2**63), 2**64 - 1) % 2**64


def draw_seed(generator: torch.Generator | None = None) -> int:
    empty = torch.empty((), dtype=torch.int64, device="cpu")
    return int(empty.random_(generator=generator))


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise ValueError(f"'{name}' must be one of {list(choices)} (got {value!r})")
