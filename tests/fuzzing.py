"""Damages saved files at random, and reads them.

A reader must refuse a file with a `ValueError` that names it, or return something that
works. `python -m tests.fuzzing FIRST LAST` tries those seeds on each kind of file.
"""

import json
import random
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import safetensors.numpy
from safetensors import safe_open

from pyg_metapath import GraphIndex, MetaPathSampler, load
from pyg_metapath.archive import _checksum
from tests.graphs import AB, BA, stored_graph

KINDS = "index", "solved", "graphmse", "hahe"
MODELS = Path(__file__).parent / "result" / "version-1"
INDEXED = {"edge_ids": True, "weight_attr": "w", "time_attr": "t"}
_VALUES = [None, True, 0, 1, -1, 7, 2**31, 2**70, 0.5, float("nan"), "", "a", [], {}]
_DTYPES = np.int8, np.int32, np.int64, np.float16, np.float32, np.float64, np.bool_


def check(kind, seed, folder):
    """Returns whether the damaged file was refused."""
    data, path = stored_graph(), folder / f"{kind}-{seed}"
    if kind == "index":
        data[AB].w = data[BA].w = np.arange(180.0)
        data["a"].t = np.arange(60) % 5
        GraphIndex(data, **INDEXED).save(path)
    else:
        path.write_bytes((MODELS / f"{kind}.safetensors").read_bytes())
    damage(path, random.Random(seed))
    try:
        if kind == "index":
            opened = MetaPathSampler(data, "a-b-a-b", 2, index=path, **INDEXED)
        else:
            opened = load(path, data, device="cpu")
    except ValueError as error:
        # A changed schema looks like a changed graph.
        assert path.name in str(error) or "does not suit" in str(error), error  # noqa: PT017
        return True
    finally:
        path.unlink()
    if kind == "index":
        rows = opened.sample(range(60), seed)["a-b-a-b"].packed
        assert ((rows >= 0) & (rows < 60)).all()
    else:
        assert opened.predict_proba(range(9)).isfinite().all()
        assert repr(opened)
    return False


def damage(path, rng):
    """Most damage gets a right checksum, or it would never get past that."""
    if rng.random() < 0.2:
        content = bytearray(path.read_bytes())
        at = rng.randrange(min(len(content), rng.choice([8, 4000, 2**30])))
        content[at : at + rng.choice([0, 1, 1, 1, 2**30])] = rng.randbytes(1)
        path.write_bytes(content)
        return
    with safe_open(path, "np") as file:
        header, arrays = (
            json.loads(file.metadata()["header"]),
            safetensors.numpy.load_file(path),
        )
    for _ in range(rng.choice([1, 1, 2])):
        if rng.random() < 0.5:
            _change_json(header, rng)
        else:
            name = rng.choice(sorted(arrays))
            array = _changed_array(arrays.pop(name), rng)
            if rng.random() < 0.9:
                arrays[rng.choice([name] * 9 + [name[1:], name + "x"])] = array
    text = json.dumps(header)
    metadata = {"header": text, "checksum": _checksum(text, arrays)}
    safetensors.numpy.save_file(arrays, path, metadata)


def _change_json(parent, rng):
    key = rng.choice([*parent] if isinstance(parent, dict) else range(len(parent)))
    if isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
        _change_json(parent[key], rng)
    elif rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice(_VALUES)


def _changed_array(array, rng):
    array = np.atleast_1d(array).copy()
    with np.errstate(all="ignore"):
        if rng.random() < 0.5 and array.size > 0:
            value = np.array(
                rng.choice([-1, 0, 1, 59, 2**31 - 1, 2**62, np.nan, np.inf])
            )
            array.flat[rng.randrange(array.size)] = value.astype(array.dtype)
            return array
        others = array[1:], array[:0], array[::-1], array[None], array.T, array.ravel()
        return np.ascontiguousarray(
            rng.choice([*others, array.astype(rng.choice(_DTYPES))])
        )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for seed in range(*map(int, sys.argv[1:])):
            for kind in KINDS:
                try:
                    check(kind, seed, Path(folder))
                except Exception as error:
                    print(kind, seed, *traceback.format_exception_only(error), end="")
