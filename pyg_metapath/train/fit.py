"""From a labelled graph to a trained model and a ranking of metapaths."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch_geometric.data import HeteroData

from pyg_metapath.checks import check_choice, check_seed, draw_seed
from pyg_metapath.files import FilePath
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
    common_root_type,
    distinct_paths,
)
from pyg_metapath.ranks import Ranks
from pyg_metapath.sampler.prefix_tree import NumNeighbors
from pyg_metapath.train.checkpoint import Checkpoint
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe
from pyg_metapath.train.hahe_recipe import HAHERecipe
from pyg_metapath.train.job import check_agreement, describe_job
from pyg_metapath.train.ranking import rank_paths
from pyg_metapath.train.recipe import Recipe
from pyg_metapath.train.result import FitResult
from pyg_metapath.train.runtime import choose_device, join_ranks, seeded, set_seed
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
    checkpoint: FilePath | None = None,
    checkpoint_seconds: float = 60,
    distributed: bool = True,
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
        checkpoint: A file that keeps the state of training. If it exists, the run
            goes on from there, to the result that it would have had.
        checkpoint_seconds: It is written after an epoch once this time has passed.
        distributed: Whether to train with the other ranks, if :obj:`torchrun` or a
            process group provides any. Each must then call this with the same job.
        **settings: Changes to the preset, such as :obj:`hidden_channels`,
            :obj:`epochs` or :obj:`top_k`. docs/fit.md lists them all.
    """
    check_choice("model", model, _RECIPES)
    if num_neighbors is not None:
        settings["num_neighbors"] = num_neighbors
    recipe = _RECIPES[model].make(preset, settings)
    device = choose_device(device)
    ranks = join_ranks(device) if distributed else Ranks()
    y, labelled = read_labels(data, target)
    paths = _choose_paths(data, target, metapaths, max_hops, recipe)
    file = None
    if checkpoint is not None:
        file = Checkpoint(checkpoint, checkpoint_seconds, ranks)
    if seed is None:
        seed = file.saved["job"]["seed"] if file and file.saved else draw_seed()
    seed = ranks.agree(check_seed(seed))

    def make_feed(paths: Sequence[MetaPath]) -> Feed:
        feed = recipe.feed(data, paths, device)
        feed.divide_among(ranks, recipe.batch_size)
        return feed

    def prune(keep: Iterable[MetaPathLike]) -> None:
        trainer.feed = make_feed(net.prune(keep).metapaths)
        trainer.rewind()

    feed = make_feed(paths)
    with seeded(seed, device), torch.inference_mode(False), torch.enable_grad():
        split = make_split(data, target, labelled, recipe.train_subset)
        if file is not None or ranks.size > 1:
            job = {"seed": seed, "number of ranks": ranks.size, "device": device.type}
            job |= describe_job(data, recipe, paths, y, split)
            check_agreement(ranks, job)
            if file is not None:
                file.claim(job)

        task = Task(y[split.train], y[split.val], recipe.balance_classes)
        seeds = [draw_seed() for _ in range(recipe.prediction_samples)]
        net = recipe.model(data, paths, task.num_classes).to(device)
        if task.prior is not None:
            net.set_bias(task.prior)
        if ranks.rank > 0:  # Otherwise all would drop out alike.
            set_seed(draw_seed() ^ ranks.rank, device)
        progress = progress and ranks.rank == 0
        trainer = Trainer(net, feed, task, y, split, recipe, seeds[0], progress, file)
        if file is not None and file.saved:
            if len(kept := file.saved["state"]["paths"]) < len(paths):
                prune(kept)
            trainer.load_state_dict(file.saved.pop("state"))
        trainer.run()
        if recipe.top_k is not None and recipe.top_k < len(net.metapaths):
            prune([e.metapath for e in rank_paths(trainer, seeds)[: recipe.top_k]])
            trainer.run()

    feed = trainer.feed
    scores = {}
    for name, nodes in (("val", split.val), ("test", split.test)):
        if len(nodes) > 0:
            logits = feed.evaluate(net, nodes, seeds)
            scores[name] = {
                f"{mean}_f1": task.f1(logits, y[nodes], mean)
                for mean in ("macro", "micro")
            }
    ranking = rank_paths(trainer, seeds)
    feed.divide_among(Ranks(), recipe.batch_size)  # Any one rank may now predict.
    return FitResult(
        net, ranking, split, trainer.history, scores, recipe, feed, task, seeds
    )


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
