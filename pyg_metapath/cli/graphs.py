"""Opens the graph that a command names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import serialization
from torch_geometric.data import Data, Dataset, HeteroData, storage
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.feature_store import TensorAttr
from torch_geometric.data.graph_store import EdgeAttr, EdgeLayout

from pyg_metapath import graph

# What a saved graph is made of. None of it runs code that a file supplies.
_SAFE: list[Any] = [
    *(HeteroData, Data, TensorAttr, DataTensorAttr, EdgeAttr, DataEdgeAttr, EdgeLayout),
    *(
        storage.BaseStorage,
        storage.NodeStorage,
        storage.EdgeStorage,
        storage.GlobalStorage,
    ),
    # A store's cache of which attributes are whose, which we drop.
    *(storage.AttrType, set, (lambda *_: {}, "collections.defaultdict")),
    *(int, float, np.ndarray, np.dtype),
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdUSMm"},
    *(
        (maker, f"numpy.{core}.multiarray.{maker.__name__}")  # type: ignore[union-attr]
        for maker in (np.empty(0).__reduce__()[0], np.int64(0).__reduce__()[0])
        for core in ("core", "_core")  # Of NumPy 1 and 2.
    ),
]


def open_graph(source: str, root: Path) -> HeteroData:
    """`source` is a file, or a data set such as `DBLP` or `HGBDataset:ACM`."""
    data = _read(Path(source)) if Path(source).exists() else _download(source, root)
    graph.check_graph(data)
    for store in data.stores:
        vars(store).pop("_cached_attr", None)
    return data


def labelled_type(data: HeteroData) -> str:
    types = [t for t, store in data.node_items() if "y" in store]
    if len(types) != 1:
        raise ValueError(
            f"{len(types)} node types have labels 'y'; choose one of "
            f"{types or data.node_types} with --target"
        )
    return types[0]


@contextmanager
def _allowing_graphs() -> Iterator[None]:
    """PyG allows `defaultdict`, which torch then refuses to fill. While that entry
    stands beside ours of the same name, chance decides between them."""
    before = serialization.get_safe_globals()
    serialization.clear_safe_globals()
    serialization.add_safe_globals([*_SAFE, *({*before} - {defaultdict})])
    try:
        yield
    finally:
        serialization.clear_safe_globals()
        serialization.add_safe_globals(before)


def _read(path: Path) -> Any:
    with path.open("rb") as file, _allowing_graphs():
        try:
            saved = torch.load(file, "cpu", weights_only=True)
        except Exception as error:  # A damaged file can raise nearly any kind.
            if found := re.search(r"(?:GLOBAL |got <class ')([\w.]+)", str(error)):
                raise ValueError(
                    f"'{path}' holds an object of type {found[1]}, which only running "
                    f"code could open; save tensors, arrays of numbers and plain values"
                ) from None
            raise ValueError(
                f"'{path}' is not a whole graph from torch.save(data, path), with the "
                f"default pickle protocol"
            ) from error
    if isinstance(saved, tuple) and len(saved) > 1 and saved[1] is None:
        saved = saved[0]  # The `processed/data.pt` of a PyG data set.
    if isinstance(saved, Mapping) and all(
        isinstance(v, Mapping) for v in saved.values()
    ):
        return HeteroData.from_dict(saved)
    return saved


def _download(source: str, root: Path) -> Any:
    from torch_geometric import datasets

    name, _, variant = source.partition(":")
    kind = getattr(datasets, name, None)
    if not (isinstance(kind, type) and issubclass(kind, Dataset)):
        raise ValueError(f"'{source}' is neither a file nor a PyG data set")
    try:
        dataset = kind(root=str(root / name), **({"name": variant} if variant else {}))
    except Exception as error:  # Each fails in its own way.
        raise ValueError(f"PyG cannot provide '{source}': {error}") from error
    if len(dataset) != 1:
        raise ValueError(f"'{source}' holds {len(dataset):,} graphs, not one")
    return dataset[0]
