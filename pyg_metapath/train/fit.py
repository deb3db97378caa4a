"""From a labelled graph to a trained model and a ranking of metapaths."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch_geometric.data import HeteroData

from pyg_metapath.checks import check_choice, check_seed, draw_seed
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
    common_root_type,
    distinct_paths,
)
from pyg_metapath.sampler.prefix_tree import NumNeighbors
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe
from pyg_metapath.train.hahe_recipe import HAHERecipe
from pyg_metapath.train.ranking import rank_paths
from pyg_metapath.train.recipe import Recipe
from pyg_metapath.train.result import FitResult
from pyg_metapath.train.splits import make_split
from pyg_metapath.train.task import Task, read_labels
from pyg_metapath.train.trainer import Trainer

_RECIPES: dict[str, type[Recipe]] = {"graphmse": GraphMSERecipe, "hahe": HAHERecipe}
_MAX_PATHS = 2_000  # Each has an encoder of its own.


def fit(
    data: HeteroData,
    target: str,
    model: str = "graphmse",
    metapaths: Iterable[MetaPathLike] | MetaPath | None = None,
    max_hops: int | None = None,
    num_neighbors: NumNeighbors | None = None,
    seed: int | None = 0,
    *,
    preset: str | None = None,
    device: str | torch.device = "auto",
    progress: bool = True,
    **settings: Any,
) -> FitResult:
    r"""Trains a classifier for the nodes of one type, and ranks the metapaths.

    It reads :obj:`y` (negative where unlabelled, a 0/1 matrix if multi-label) and
    any of :obj:`train_mask`, :obj:`val_mask` and :obj:`test_mask`. A missing
    validation set is carved from the training nodes, and with no mask at all the
    labelled nodes split 80/10/10. Test labels serve only for the final score.
    Neither the graph nor torch's random state is changed.

    Args:
        data: The graph.
        target: The node type to classify.
        model: :obj:`"graphmse"` or :obj:`"hahe"`.
        metapaths: Paths from :obj:`target`. Defaults to all within :obj:`max_hops`,
            and for HAHE to those that return to :obj:`target`.
        max_hops: The length of the longest paths: by default 2, for HAHE up to 4.
        num_neighbors: λ, as for :class:`MetaPathSampler`, and 10 by default. For
            HAHE, the number of end nodes to draw, and 100 by default.
        seed: Fixes the split, the samples and the training. :obj:`None` draws one.
        preset: :obj:`"paper"` selects the published method.
        device: Where to train. :obj:`"auto"` takes a CUDA device if there is one.
        progress: Whether to show a progress bar.
        **settings: Changes to the preset, such as :obj:`hidden_channels`,
            :obj:`epochs` or :obj:`top_k`. docs/fit.md lists them all.
    """
    check_choice("model", model, _RECIPES)
    if num_neighbors is not None:
        settings["num_neighbors"] = num_neighbors
    recipe = _RECIPES[model].make(preset, settings)
    seed = draw_seed() if seed is None else check_seed(seed)
    device = _choose_device(device)
    y, labelled = read_labels(data, target)
    paths = _choose_paths(data, target, metapaths, max_hops, recipe)
    feed = recipe.feed(data, paths, device)

    with _seeded(seed, device), torch.inference_mode(False), torch.enable_grad():
        split = make_split(data, target, labelled, recipe.train_subset)
        task = Task(y[split.train], y[split.val], recipe.balance_classes)
        seeds = [draw_seed() for _ in range(recipe.prediction_samples)]
        net = recipe.model(data, paths, task.num_classes).to(device)
        if task.prior is not None:
            net.set_bias(task.prior)
        trainer = Trainer(net, feed, task, y, split, recipe, seeds[0], progress)
        trainer.run()
        if recipe.top_k is not None and recipe.top_k < len(paths):
            best = rank_paths(trainer, seeds)[: recipe.top_k]
            net.prune([entry.metapath for entry in best])
            feed = trainer.feed = recipe.feed(data, net.metapaths, device)
            trainer.run()

    scores = {}
    for name, nodes in (("val", split.val), ("test", split.test)):
        if len(nodes) > 0:
            logits = feed.evaluate(net, nodes, seeds)
            scores[name] = {
                f"{mean}_f1": task.f1(logits, y[nodes], mean)
                for mean in ("macro", "micro")
            }
    ranking = rank_paths(trainer, seeds)
    return FitResult(
        net, ranking, split, trainer.history, scores, recipe, feed, task, seeds
    )


def _choose_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if (
        device := torch.device(device)
    ).type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"'device' is '{device}', but torch finds no CUDA device")
    return device


def _choose_paths(
    data: HeteroData,
    target: str,
    metapaths: Iterable[MetaPathLike] | MetaPath | None,
    max_hops: int | None,
    recipe: Recipe,
) -> Sequence[MetaPath]:
    paths: Sequence[MetaPath]
    if metapaths is None:
        paths = recipe.candidates(data, target, max_hops)
    elif max_hops is not None:
        raise ValueError("Give either 'metapaths' or 'max_hops', not both")
    else:
        paths = distinct_paths(metapaths, data)
    if (root_type := common_root_type(paths)) != target:
        raise ValueError(f"The metapaths start at '{root_type}', not at '{target}'")
    if len(paths) > _MAX_PATHS:
        raise ValueError(
            f"{len(paths):,} metapaths are more than the {_MAX_PATHS:,} that 'fit' "
            f"trains; lower 'max_hops' or choose some as 'metapaths'"
        )
    return paths


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds the generators of the CPU and of `device`, and restores them after."""
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=device.type if others else "cuda"):
        torch.default_generator.manual_seed(seed)
        for other in others:
            state = torch.Generator(other).manual_seed(seed).get_state()
            torch.get_device_module(other).set_rng_state(state, other)
        yield
