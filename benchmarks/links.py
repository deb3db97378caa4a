"""Link prediction on real graphs: against degrees alone, and with exclusion off.

Of the links, 70% stay in the graph and train, 10% choose the epoch and 20% test.
Each held-out link is scored beside ten pairs drawn from those that are not linked.
"""

import argparse
import copy
from collections.abc import Sequence
from typing import Any

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.graphs import load_real
from benchmarks.runs import summarise
from benchmarks.timing import describe_machine, print_header, print_row
from examples.link_prediction import LinkScorer, auroc, train_epoch
from pyg_metapath import LinkMetaPathLoader, enumerate_metapaths
from pyg_metapath.graph import EdgeType

# The relation to predict, its stored mirror, and the epochs.
_TASKS = {
    "hetionet_partial": (
        ("compound", "treats", "disease"),
        ("disease", "rev_treats", "compound"),
        30,
    ),
    "movielens_100k": (("user", "to", "movie"), ("movie", "to", "user"), 4),
}
_NEGATIVES = 10
_WEIGHT_DECAY = 0.05  # For an epoch. Chosen on validation links.
_Labelled = tuple[Tensor, Tensor]


def _split(data: HeteroData, relation: EdgeType, mirror: EdgeType) -> list[_Labelled]:
    """Takes the held-out links out of the graph, and adds negatives to each part."""
    links = data[relation].edge_index
    linked = torch.zeros(data[relation].size(), dtype=torch.bool).index_put_(
        tuple(links), torch.tensor(True)
    )
    others, size = (~linked).nonzero().T, links.size(1)
    parts = links[:, torch.randperm(size)].tensor_split(
        [size * 7 // 10, size * 8 // 10], 1
    )
    data[relation].edge_index, data[mirror].edge_index = parts[0], parts[0].flip(0)
    labelled = []
    for part in parts:
        drawn = others[:, torch.randint(others.size(1), (_NEGATIVES * part.size(1),))]
        index = torch.cat([part, drawn], dim=1)
        labelled.append((index, (torch.arange(index.size(1)) < part.size(1)).float()))
    return labelled


def _by_degrees(
    data: HeteroData,
    relation: EdgeType,
    mirror: EdgeType,
    train: _Labelled,
    test: _Labelled,
) -> float:
    """A logistic regression on the log degrees of both ends, in every relation."""

    def features(links: Tensor, own: Tensor | int) -> Tensor:
        columns = []
        for nodes, end in zip(links, relation[::2], strict=True):
            for kind in (kind for kind in data.edge_types if kind[0] == end):
                degree = (
                    data[kind]
                    .edge_index[0]
                    .bincount(minlength=data[end].num_nodes)[nodes]
                )
                columns.append(degree - own if kind in (relation, mirror) else degree)
        return torch.stack(columns, dim=1).log1p()

    model = LogisticRegression(max_iter=1000).fit(features(*train), train[1])
    return roc_auc_score(test[1], model.decision_function(features(test[0], 0)))


def _by_paths(
    data: HeteroData,
    relation: EdgeType,
    parts: Sequence[_Labelled],
    epochs: int,
    exclude: Any,
) -> list[float]:
    """Returns the AUROC on training links and on test links."""
    paths = [
        path for end in relation[::2] for path in enumerate_metapaths(data, end, 1)
    ]
    paths += [
        p
        for p in enumerate_metapaths(data, relation[0], 2)
        if p.node_types[-1] == relation[2]
    ]
    learn = LinkMetaPathLoader(
        data,
        paths,
        30,
        relation,
        None,
        128,
        True,
        neg_sampling="binary",
        exclude=exclude,
    )
    train, val, test = (
        LinkMetaPathLoader(
            data,
            paths,
            30,
            (relation, links),
            labels,
            4096,
            exclude=exclude,
            sample_seed=0,
        )
        for links, labels in parts
    )
    model = LinkScorer(data, learn)
    optimizer = torch.optim.Adam(
        model.parameters(), lr=0.01, weight_decay=_WEIGHT_DECAY / len(learn), fused=True
    )
    best_score, best_model = 0.0, model
    for _ in range(epochs):
        train_epoch(model, learn, optimizer)
        if (score := auroc(model, val)) > best_score:
            best_score, best_model = score, copy.deepcopy(model)
    return [auroc(best_model, loader) for loader in (train, test)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=_TASKS, default=_TASKS)
    parser.add_argument("--splits", type=int, default=5)
    args = parser.parse_args()

    print(describe_machine())
    print_header(
        "Graph",
        "Degrees only",
        "Ours, training links",
        "Ours",
        "No exclusion, training links",
        "No exclusion",
    )
    for name in args.graphs:
        (relation, mirror, epochs), rows = _TASKS[name], []
        for split in range(args.splits):
            torch.manual_seed(split)
            parts = _split(data := load_real(name), relation, mirror)
            rows.append([_by_degrees(data, relation, mirror, parts[0], parts[2])])
            for exclude in ("pair", None):
                rows[-1] += _by_paths(data, relation, parts, epochs, exclude)
        print_row(
            name,
            *(summarise(100 * x for x in column) for column in zip(*rows, strict=True)),
        )


if __name__ == "__main__":
    main()
