"""The saved form of a result. docs/results.md describes it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.archive import Archive
from pyg_metapath.checks import check_int, check_seed
from pyg_metapath.files import FilePath
from pyg_metapath.metapath import MetaPath, hops_of
from pyg_metapath.nn import SolvedGraphMSE
from pyg_metapath.nn.solved import Reading, Weights
from pyg_metapath.nn.views import FeatureViews
from pyg_metapath.ranking import PathScore, Ranking
from pyg_metapath.result.schema import Schema
from pyg_metapath.task import Task
from pyg_metapath.train.choice import RECIPES
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.problem import Fitted, Model
from pyg_metapath.train.recipe import Network, Recipe
from pyg_metapath.train.runtime import seeded
from pyg_metapath.train.splits import Split

_ARCHIVE = Archive("model", 1)
_FREE_WIDTH = 2**16


class StoredResult(NamedTuple):
    """All of a result but its graph."""

    fitted: Fitted
    schema: Schema
    split: Split
    scores: dict[str, dict[str, float]]
    task: Task
    seeds: Sequence[int]


def write(path: FilePath, stored: StoredResult) -> None:
    fitted, model = stored.fitted, stored.fitted.model
    is_solved = isinstance(model, SolvedGraphMSE)
    header = {
        "model": next(k for k, v in RECIPES.items() if isinstance(fitted.recipe, v)),
        "settings": _encode_settings(fitted.recipe),
        "built_for": fitted.built_for,
        "metapaths": model.metapaths,
        "readings": [w.reading for w in model.weights] if is_solved else None,  # type: ignore[union-attr]
        "schema": stored.schema._asdict(),
        "multi_label": stored.task.multi_label,
        "num_classes": stored.task.num_classes,
        "seeds": stored.seeds,
        "ranking": [entry._asdict() for entry in fitted.ranking],
        "history": fitted.history,
        "scores": stored.scores,
    }
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    tensors |= {f"split/{name}": ids for name, ids in stored.split._asdict().items()}
    arrays = {name: np.asarray(t.cpu(), order="C") for name, t in tensors.items()}
    _ARCHIVE.write(path, json.loads(json.dumps(header, default=_plain)), arrays)


def read(path: FilePath, data: HeteroData, device: torch.device) -> StoredResult:
    graph.check_graph(data)
    header, arrays, _ = _ARCHIVE.read(Path(path))
    with _ARCHIVE.decoding(path):
        # Copies, so that the result does not depend on the file.
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        schema = Schema.decode(header["schema"])
        recipe = _decode_settings(RECIPES[header["model"]], header["settings"])
        paths = [*map(MetaPath, header["metapaths"])]
        if not {*hops_of(paths)} <= {*schema.hops}:
            raise ValueError("its metapaths leave its schema")
    schema.check(data)
    try:
        feed = recipe.feed(data, paths, device)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The model '{path}' cannot read this graph: {error}"
        ) from error
    with _ARCHIVE.decoding(path):
        stored = _decode(header, tensors, data, recipe, feed, schema)
        _try_out(stored)
    return stored


def _decode(
    header: dict[str, Any],
    tensors: Mapping[str, Tensor],
    data: HeteroData,
    recipe: Recipe,
    feed: Feed,
    schema: Schema,
) -> StoredResult:
    state = {
        name.removeprefix("model/"): value
        for name, value in tensors.items()
        if name.startswith("model/")
    }
    built_for, paths = [*map(MetaPath, header["built_for"])], feed.sampler.metapaths
    model: Model
    if header["readings"] is None:
        _check_widths(header, state)
        with seeded(0, torch.device("cpu")):  # Leaves the caller's generator alone.
            model = recipe.model(data, built_for, header["num_classes"]).prune(paths)
        _resize_tables(model, state)
        model.to(state["classifier.bias"].dtype)
    else:
        model = _build_solved(header, paths, state).to(state["bias"].dtype)
    model.load_state_dict(state)
    model.to(feed.device).eval()

    ranking = Ranking(
        PathScore(**entry | {"metapath": MetaPath(entry["metapath"])})
        for entry in header["ranking"]
    )
    return StoredResult(
        Fitted(model, recipe, feed, built_for, ranking, header["history"]),
        schema,
        Split(*(tensors[f"split/{name}"] for name in Split._fields)),
        {
            name: {k: float(f1[k]) for k in ("macro_f1", "micro_f1")}
            for name, f1 in header["scores"].items()
        },
        Task(header["multi_label"], header["num_classes"]),
        [*map(check_seed, header["seeds"])],
    )


def _check_widths(header: dict[str, Any], state: Mapping[str, Tensor]) -> None:
    """A model far larger than its stored weights would fill the memory first."""
    settings, most = header["settings"], sum(map(Tensor.numel, state.values()))
    for name in ("hidden_channels", "channels_per_type", "preference_channels"):
        if np.max(settings.get(name, 0), initial=0) > max(most, _FREE_WIDTH):
            raise ValueError(f"'{name}' does not fit the weights")
    check_int("num_classes", header["num_classes"], 1, most)


def _try_out(stored: StoredResult) -> None:
    """Predicts for one node, so that what loads also works."""
    fitted = stored.fitted
    if not all(x.isfinite().all() for x in fitted.model.state_dict().values()):
        raise ValueError("a weight is not finite")
    sampler = fitted.feed.sampler
    roots = torch.arange(min(1, sampler.num_nodes[sampler.root_type]))
    logits = fitted.feed.evaluate(fitted.model, roots, stored.seeds[:1])
    if logits.shape[1:] != (stored.task.num_classes,):
        raise ValueError("'num_classes' does not fit the weights")
    fitted.ranking.table()


def _plain(value: Any) -> Any:
    if isinstance(value, MetaPath):
        return value.edge_types
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(
        f"The setting {value!r} cannot be saved without code; give it by name, as in "
        f"act='relu'"
    )


def _encode_settings(recipe: Recipe) -> dict[str, Any]:
    settings = dict(vars(recipe.for_other_graph()))
    if isinstance(bounds := recipe.num_neighbors, Mapping):
        settings["num_neighbors"] = {"items": [*bounds.items()]}
    return settings


def _decode_settings(kind: type[Recipe], settings: dict[str, Any]) -> Recipe:
    if isinstance(bounds := settings["num_neighbors"], dict):
        settings["num_neighbors"] = {
            tuple(key) if isinstance(key[0], str) else MetaPath(key): bound
            for key, bound in bounds["items"]
        }
    return kind(**settings).for_other_graph()


def _resize_tables(model: Network, state: Mapping[str, Tensor]) -> None:
    """The graph may have grown, and with it the tables that were just built."""
    for name, parameter in model.named_parameters():
        parameter.data = parameter.new_empty(len(state[name]), *parameter.shape[1:])


def _build_solved(
    header: dict[str, Any], paths: Sequence[MetaPath], state: Mapping[str, Tensor]
) -> SolvedGraphMSE:
    scaled = header["settings"]["scale_features"]
    widths = header["schema"]["widths"]
    views = [FeatureViews(t, width, scaled) for t, width in widths.items() if width]
    weights = [
        Weights(
            Reading(path and MetaPath(path), *rest),
            *(state[f"weights.{i}.{name}"] for name in ("weight", "ids")),
        )
        for i, (path, *rest) in enumerate(header["readings"])
    ]
    for own in weights:
        is_table = own.reading.view in ("ids", "labels")
        if len(own.ids) != is_table * len(own.weight) or (own.ids.diff() <= 0).any():
            raise ValueError("a table's ids do not fit its rows")
    return SolvedGraphMSE(paths, header["num_classes"], views, weights)
