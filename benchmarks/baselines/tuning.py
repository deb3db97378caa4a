"""Scores the baselines, and tunes each for each graph on validation labels."""

from statistics import mean
from typing import TYPE_CHECKING, Any

from sklearn.metrics import f1_score
from torch_geometric.data import HeteroData

from benchmarks.baselines import gnns, path_averaging

if TYPE_CHECKING:
    from benchmarks.runs import Runner

_TUNING_SPLITS = 2
_SHARED: dict[str, list[Any]] = {
    "embed": [True],
    "weight_decay": [1e-2, 1e-4],
    "dropout": [0.2, 0.7],
}
_LAST = {"by_accuracy": [True]}
# The values that are tried beside each default, one setting after another.
ALTERNATIVES: dict[str, dict[str, list[Any]]] = {
    "averaging": {
        "c": [0.1, 0.3, 3.0, 10.0],
        "labels": [True],
        "ids": [False],
        "hops": [1, 3],
    },
    "sage": {**_SHARED, "layers": [3], "lr": [0.02], **_LAST, "norm": [True]},
    "han": {
        "metapaths": [False],
        **_SHARED,
        "lr": [0.02],
        **_LAST,
        "layers": [1],
        "norm": [True],
    },
    "hgt": {**_LAST, **_SHARED, "weight_decay": [1.0], "lr": [0.005], "layers": [3]},
}
# Settings that help only together, which are tried last.
_JOINT = {"han": {"metapaths": False, "norm": True, "embed": True, "by_accuracy": True}}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "hgt": {"norm": True, "lr": 0.002, "weight_decay": 1e-2}
}


def score_baseline(
    data: HeteroData, target: str, model: str, **settings: Any
) -> dict[str, dict[str, float]]:
    """Returns the scores in the form of `FitResult.scores`."""
    if model == "averaging":
        predicted = path_averaging.classify(data, target, **settings)
    else:
        predicted = gnns.classify(data, target, model, **settings)
    masks = {name: data[target][f"{name}_mask"] for name in ("val", "test")}
    return {
        name: {
            f"{kind}_f1": f1_score(data[target].y[mask], predicted[mask], average=kind)
            for kind in ("macro", "micro")
        }
        for name, mask in masks.items()
    }


def tune(runner: "Runner", graph: str, model: str) -> dict[str, Any]:
    def validate(settings: dict[str, Any]) -> float:
        scores = runner.start(graph, _TUNING_SPLITS, model=model, **settings)
        return mean(scores["val_macro_f1"])

    best = _DEFAULTS.get(model, {})
    for name, values in ALTERNATIVES[model].items():
        best = max([best, *(best | {name: value} for value in values)], key=validate)
    return max(best, best | _JOINT.get(model, {}), key=validate)
