"""From a labelled graph to a trained model and a ranking of metapaths."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch_geometric.data import HeteroData

from pyg_metapath.checks import check_choice, check_seed, draw_seed
from pyg_metapath.enumeration import enumerate_metapaths
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
    common_root_type,
    list_metapaths,
)
from pyg_metapath.nn import GraphMSE
from pyg_metapath.sampler.prefix_tree import NumNeighbors
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.ranking import Ranking, rank_by_attention, rank_by_effect
from pyg_metapath.train.result import FitResult
from pyg_metapath.train.settings import make_settings
from pyg_metapath.train.splits import make_split, take_at_random
from pyg_metapath.train.task import Task, read_labels
from pyg_metapath.train.trainer import Trainer

_DEFAULT_HOPS = 2
_DEFAULT_NEIGHBORS = 10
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
        model: :obj:`"graphmse"`.
        metapaths: Paths from :obj:`target`. Defaults to all within :obj:`max_hops`.
        max_hops: The length of the longest paths, 2 by default.
        num_neighbors: λ, as for :class:`MetaPathSampler`; 10 by default.
        seed: Fixes the split, the samples and the training. :obj:`None` draws one.
        preset: :obj:`"paper"` selects the published method.
        device: Where to train. :obj:`"auto"` takes a CUDA device if there is one.
        progress: Whether to show a progress bar.
        **settings: Changes to the preset, such as :obj:`hidden_channels`,
            :obj:`epochs` or :obj:`top_k`. docs/fit.md lists them all.
    """
    check_choice("model", model, ["graphmse"])
    config = make_settings(preset, settings)
    seed = draw_seed() if seed is None else check_seed(seed)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(device)
    y, labelled = read_labels(data, target)
    paths = _choose_paths(data, target, metapaths, max_hops)
    feed = Feed(
        data,
        paths,
        device,
        num_neighbors=_DEFAULT_NEIGHBORS if num_neighbors is None else num_neighbors,
        revisit=config.revisit,
        max_instances=config.max_instances,
    )

    with _seeded(seed, device), torch.enable_grad():
        split = make_split(data, target, labelled)
        size = config.train_subset
        if isinstance(size, float):
            size = max(1, round(size * len(split.train)))
        split = split._replace(train=take_at_random(split.train, size)[0])
        task = Task(y[split.train], y[split.val], config.balance_classes)
        seeds = [draw_seed() for _ in range(config.prediction_samples)]
        net = GraphMSE.from_data(
            data, paths, task.num_classes, **config.model_options()
        )
        trainer = Trainer(
            net.to(device), feed, task, y, split, config, seeds[0], progress
        )

        def rank() -> Ranking:
            if config.rank_by == "attention":
                return rank_by_attention(net)
            return rank_by_effect(
                net, trainer.feed, task, split.val, y[split.val], seeds
            )

        trainer.run(config.pretrain_epochs)
        if config.top_k is not None and config.top_k < len(net.metapaths):
            net.prune([entry.metapath for entry in rank()[: config.top_k]])
            trainer.feed = feed.on(data, net.metapaths)
            trainer.run(pretrain_epochs=0)

    result = FitResult(
        net, rank(), split, trainer.history, {}, trainer.feed, task, seeds
    )
    for name, nodes in (("val", split.val), ("test", split.test)):
        if len(nodes) > 0:
            logits = trainer.feed.evaluate(net, nodes, seeds)
            result.scores[name] = {
                f"{mean}_f1": task.f1(logits, y[nodes], mean)
                for mean in ("macro", "micro")
            }
    return result


def _choose_paths(
    data: HeteroData,
    target: str,
    metapaths: Iterable[MetaPathLike] | MetaPath | None,
    max_hops: int | None,
) -> list[MetaPath]:
    if metapaths is None:
        hops = _DEFAULT_HOPS if max_hops is None else max_hops
        paths = enumerate_metapaths(data, target, hops)
        if not paths:
            raise ValueError(f"No relation starts or ends at '{target}'")
    elif max_hops is not None:
        raise ValueError("Give either 'metapaths' or 'max_hops', not both")
    else:
        paths = [MetaPath.parse(path, data) for path in list_metapaths(metapaths)]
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
