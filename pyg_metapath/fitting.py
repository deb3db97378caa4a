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
from pyg_metapath.result import FitResult
from pyg_metapath.result.file import StoredResult
from pyg_metapath.result.schema import Schema
from pyg_metapath.sampler.prefix_tree import NumNeighbors
from pyg_metapath.task import Task, read_labels
from pyg_metapath.train.checkpoint import Checkpoint
from pyg_metapath.train.choice import RECIPES, best_model
from pyg_metapath.train.job import check_agreement, describe_job
from pyg_metapath.train.problem import Problem
from pyg_metapath.train.runtime import choose_device, join_ranks, seeded
from pyg_metapath.train.splits import make_split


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
        metapaths: Paths from :obj:`target`. By default GraphMSE searches all within
            :obj:`max_hops`, and HAHE takes those that return to :obj:`target`.
        max_hops: The length of the longest paths; by default up to 4.
        num_neighbors: λ, as for :class:`MetaPathSampler`; by default chosen from the
            degrees. For HAHE, the number of end nodes to draw, and 100 by default.
        seed: Fixes the split, the samples and the training. :obj:`None` draws one.
        preset: :obj:`"paper"` selects the published method.
        device: Where to train. :obj:`"auto"` takes a CUDA device if there is one.
        progress: Whether to show a progress bar.
        checkpoint: A file that keeps the state of gradient descent. If it exists, the
            run goes on from there, to the result that it would have had.
        checkpoint_seconds: It is written after an epoch once this time has passed.
        distributed: Whether to train with the other ranks, if :obj:`torchrun` or a
            process group provides any. Each must then call this with the same job.
        **settings: Changes to the preset, such as :obj:`hidden_channels`,
            :obj:`epochs` or :obj:`top_k`. docs/fit.md lists them all.
    """
    check_choice("model", model, RECIPES)
    if num_neighbors is not None:
        settings["num_neighbors"] = num_neighbors
    recipe = RECIPES[model].make(preset, settings)
    device = choose_device(device)
    ranks = join_ranks(device) if distributed else Ranks()
    y, labelled = read_labels(data, target)
    paths = _given_paths(data, target, metapaths, max_hops)
    file = None
    if checkpoint is not None:
        file = Checkpoint(checkpoint, checkpoint_seconds, ranks)
    if seed is None:
        seed = file.saved["job"]["seed"] if file and file.saved else draw_seed()
    seed = ranks.agree(check_seed(seed))

    with seeded(seed, device), torch.inference_mode(False), torch.enable_grad():
        split = make_split(data, target, labelled, recipe.train_subset)
        if file is not None or ranks.size > 1:
            job = {"seed": seed, "number of ranks": ranks.size, "device": device.type}
            job |= describe_job(data, target, recipe, paths, max_hops, y, split)
            check_agreement(ranks, job)
            if file is not None:
                file.claim(job)

        task = Task.of(y[split.train], y[split.val], recipe.balance_classes)
        seeds = [draw_seed() for _ in range(recipe.prediction_samples)]
        seen, known = torch.cat([split.train, split.val]), torch.full_like(y, -1)
        known[seen] = y[seen]
        progress = progress and ranks.rank == 0
        problem = Problem(
            data, target, known, split, task, seeds, device, ranks, progress
        )
        fitted = best_model(problem, recipe, paths, max_hops, file)

    scores = {
        name: task.scores(fitted.feed.evaluate(fitted.model, nodes, seeds), y[nodes])
        for name, nodes in (("val", split.val), ("test", split.test))
        if len(nodes) > 0
    }
    fitted.feed.divide_among(Ranks(), recipe.batch_size)  # Any rank may now predict.
    schema = Schema.of(fitted, data)
    return FitResult(StoredResult(fitted, schema, split, scores, task, seeds), data)


def _given_paths(
    data: HeteroData,
    target: str,
    metapaths: Iterable[MetaPathLike] | MetaPath | None,
    max_hops: int | None,
) -> Sequence[MetaPath] | None:
    if metapaths is None:
        return None
    if max_hops is not None:
        raise ValueError("Give either 'metapaths' or 'max_hops', not both")
    paths = distinct_paths(metapaths, data)
    if (root_type := common_root_type(paths)) != target:
        raise ValueError(f"The metapaths start at '{root_type}', not at '{target}'")
    return paths
