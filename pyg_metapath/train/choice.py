"""Decides how to fit: in closed form, by gradient descent, or both."""

from collections.abc import Sequence
from dataclasses import replace

from pyg_metapath.metapath import MetaPath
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
    has_many_classes = problem.task.num_classes > _MAX_SOLVED_CLASSES
    if (
        not isinstance(recipe, GraphMSERecipe)
        or recipe.solver == "adam"
        or (recipe.solver == "auto" and has_many_classes)
    ):
        paths = paths or recipe.candidates(problem.data, problem.target, max_hops)
        return descend(problem, recipe, paths, file)

    solver = Solver(problem, recipe, paths, max_hops)
    solved, interacting = _solve(problem, solver, paths)
    has_many_labels = len(problem.split.train) > MAX_ROOTS
    if recipe.solver == "ridge" or not (interacting or has_many_labels):
        return _shrink(problem, solver, solved)

    recipe = replace(solver.recipe, solver="adam")
    if interacting and not recipe.hidden_channels:
        recipe = replace(recipe, hidden_channels=_HIDDEN_CHANNELS)
    if paths is None or len(solved.model.metapaths) < len(paths):
        # With more labels, a short path may prove useful that did not yet.
        live = [e.metapath for e in solved.ranking if e.coverage > 0]
        short = [path for path in live if len(path) <= 2 and has_many_labels]
        paths = [*dict.fromkeys([*interacting, *solved.model.metapaths, *short])]
        paths = paths[:_RIVAL_PATHS]
    rival = descend(problem, recipe, paths, file)
    if recipe.top_k is None:
        rest = [e for e in solved.ranking if e.metapath not in paths]
        unused = {
            "importance": 0.0,
            "spread": 0.0,
            "important": False,
            "attention": 0.0,
        }
        ranking = [*rival.ranking, *(e._replace(**unused) for e in rest)]  # type: ignore[arg-type]
        rival = rival._replace(ranking=Ranking(ranking))

    def validation_loss(fitted: Fitted) -> float:
        nodes = problem.split.val
        logits = fitted.feed.evaluate(fitted.model, nodes, problem.seeds)
        return float(problem.task.loss(logits, problem.y[nodes]))

    return min(_shrink(problem, solver, solved), rival, key=validation_loss)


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
