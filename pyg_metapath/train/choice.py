"""Decides how to fit: in closed form, by gradient descent, or both."""

from collections.abc import Sequence
from dataclasses import replace

from pyg_metapath import graph
from pyg_metapath.metapath import MetaPath, node_types_of
from pyg_metapath.ranking import Ranking
from pyg_metapath.train.checkpoint import Checkpoint
from pyg_metapath.train.descend import descend
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe
from pyg_metapath.train.hahe_recipe import HAHERecipe
from pyg_metapath.train.problem import Fitted, Problem
from pyg_metapath.train.recipe import Recipe
from pyg_metapath.train.solve import MAX_ROOTS, Solution, Solver

RECIPES: dict[str, type[Recipe]] = {"graphmse": GraphMSERecipe, "hahe": HAHERecipe}

_MAX_SOLVED_CLASSES = 128  # A stack's memory and time grow with them.
_RIVAL_PATHS = 12
_HIDDEN_CHANNELS = 128


def best_model(
    problem: Problem,
    recipe: Recipe,
    paths: Sequence[MetaPath] | None,
    max_hops: int | None,
    file: Checkpoint | None,
) -> Fitted:
    """Gradient descent challenges the closed form where it has an advantage: more
    labels than that can use, or signs that a hidden layer would help."""
    if isinstance(recipe, GraphMSERecipe) and recipe.solver == "auto":
        is_solvable = problem.task.num_classes <= _MAX_SOLVED_CLASSES
        recipe = recipe if is_solvable else replace(recipe, solver="adam")
    if not isinstance(recipe, GraphMSERecipe) or recipe.solver == "adam":
        paths = paths or recipe.candidates(problem.data, problem.target, max_hops)
        return descend(problem, recipe, paths, file)

    solver = Solver(problem, recipe, paths, max_hops)
    solved, interacting = _solve(problem, solver, paths)
    paths = _rival_paths(problem, solved, interacting, paths)
    if recipe.solver == "ridge" or not paths:
        return _shrink(problem, solver, solved)

    recipe = replace(solver.recipe, solver="adam")
    if interacting and not recipe.hidden_channels:
        recipe = replace(recipe, hidden_channels=_HIDDEN_CHANNELS)
    rival = descend(problem, recipe, paths, file)
    if recipe.top_k is None:
        rest = (
            entry._replace(importance=0.0, spread=0.0, important=False, attention=0.0)
            for entry in solved.ranking
            if entry.metapath not in paths
        )
        rival = rival._replace(ranking=Ranking([*rival.ranking, *rest]))

    def validation_loss(fitted: Fitted) -> float:
        nodes = problem.split.val
        logits = fitted.feed.evaluate(fitted.model, nodes, problem.seeds)
        return float(problem.task.loss(logits, problem.y[nodes]))

    return min(_shrink(problem, solver, solved), rival, key=validation_loss)


def _rival_paths(
    problem: Problem,
    solved: Fitted,
    interacting: list[MetaPath],
    given: Sequence[MetaPath] | None,
) -> list[MetaPath]:
    """Returns the paths for gradient descent, or none if it has no advantage."""
    has_many_labels = len(problem.split.train) > MAX_ROOTS
    if not (interacting or has_many_labels):
        return []
    paths = list(solved.model.metapaths)
    if paths != list(given or ()):
        # With more labels, a short path may prove useful that did not yet.
        ranked = [entry.metapath for entry in solved.ranking if entry.coverage > 0]
        short = [path for path in ranked if len(path) <= 2 and has_many_labels]
        used = [path for path in ranked if path in paths]
        best = [*interacting[: _RIVAL_PATHS // 2], *used, *short]
        paths = [*dict.fromkeys(best)][:_RIVAL_PATHS]
    assert isinstance(solved.recipe, GraphMSERecipe)
    if solved.recipe.node_ids:
        return paths
    x_dict = graph.read_features(problem.data, node_types_of(paths))
    return [path for path in paths if all(t in x_dict for t in path.node_types[1:])]


def _solve(
    problem: Problem, solver: Solver, paths: Sequence[MetaPath] | None
) -> tuple[Fitted, list[MetaPath]]:
    found: Solution = problem.ranks.by_first(lambda: solver.solve(paths))
    model = found.model.to(problem.device)
    recipe = replace(solver.recipe, solver="ridge", num_neighbors=found.num_neighbors)
    feed = problem.feed(recipe, model.metapaths)
    ranking = problem.rank(found.evidence, recipe)
    fitted = Fitted(model, recipe, feed, model.metapaths, ranking, found.history)
    return fitted, found.interacting


def _shrink(problem: Problem, solver: Solver, solved: Fitted) -> Fitted:
    top_k = solver.recipe.top_k
    if top_k is None or top_k >= len(solved.ranking):
        return solved
    return _solve(problem, solver, solved.ranking.top(top_k))[0]
