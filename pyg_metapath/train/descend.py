"""Fits a model by gradient descent."""

from collections.abc import Iterable, Sequence

from pyg_metapath.checks import draw_seed
from pyg_metapath.metapath import MetaPath, MetaPathLike
from pyg_metapath.train.checkpoint import Checkpoint
from pyg_metapath.train.importance import Evidence
from pyg_metapath.train.problem import Fitted, Problem
from pyg_metapath.train.recipe import Recipe
from pyg_metapath.train.runtime import set_seed
from pyg_metapath.train.trainer import Trainer

_MAX_PATHS = 2_000  # Each has an encoder of its own.


def descend(
    problem: Problem, recipe: Recipe, paths: Sequence[MetaPath], file: Checkpoint | None
) -> Fitted:
    if len(paths) > _MAX_PATHS:
        raise ValueError(
            f"{len(paths):,} metapaths are more than the {_MAX_PATHS:,} that gradient "
            f"descent trains; lower 'max_hops', or choose some with solver='auto'"
        )

    def prune(keep: Iterable[MetaPathLike]) -> None:
        trainer.feed = problem.feed(recipe, net.prune(keep).metapaths)
        trainer.rewind()

    feed, task = problem.feed(recipe, paths), problem.task
    net = recipe.model(problem.data, paths, task.num_classes).to(problem.device)
    if task.prior is not None:
        net.set_bias(task.prior)
    if problem.ranks.rank > 0:  # Otherwise all would drop out alike.
        set_seed(draw_seed() ^ problem.ranks.rank, problem.device)
    trainer = Trainer(net, feed, problem, recipe, file)
    if file is not None:  # A search that is repeated may end elsewhere.
        file.claim({"chosen metapaths": [path.edge_types for path in paths]})
    if file is not None and file.saved:
        if len(kept := file.saved["state"]["paths"]) < len(paths):
            prune(kept)
        trainer.load_state_dict(file.saved.pop("state"))
    trainer.run()
    ranking = problem.rank(_evidence(trainer), recipe)
    if recipe.top_k is not None and recipe.top_k < len(net.metapaths):
        prune(ranking.top(recipe.top_k))
        trainer.run()
        ranking = problem.rank(_evidence(trainer), recipe)
    return Fitted(net, recipe, trainer.feed, paths, ranking, trainer.history)


def _evidence(trainer: Trainer) -> Evidence:
    model, feed, problem = trainer.model, trainer.feed, trainer.problem
    roots, seeds = problem.judges, problem.seeds
    root, *terms = feed.evaluate(model, roots, seeds, model.decompose).unbind(1)
    shares = feed.evaluate(model, roots, seeds, model.path_attention).mean(dim=0)
    paths = model.metapaths
    return Evidence(
        problem.y[roots],
        len(roots),
        root,
        terms=dict(zip(paths, terms, strict=True)),
        attention=dict(zip(paths, shares.tolist(), strict=True)),
        coverage=feed.sampler.coverage(problem.labelled, seeds[0]),
    )
