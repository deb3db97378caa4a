"""GraphMSE's Table 7: the time to the best validation score on DBLP.

As in the paper, the baselines get 30 epochs, and GraphMSE 30 of each phase. Each
clock starts at the raw graph.
"""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial

import torch
import torch.nn.functional as F
from sklearn.metrics import f1_score
from torch import Tensor
from torch.nn import Linear, Module, ModuleList
from torch_geometric.data import HeteroData
from torch_geometric.nn import GCN, HANConv
from torch_geometric.transforms import AddMetaPaths
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks.graphs import PAPER_SETTINGS, apply_split, load_real
from benchmarks.runs import Runner, summarise
from benchmarks.timing import print_header, print_row
from pyg_metapath import fit

_EPOCHS, _CHANNELS, _NUM_CLASSES = 30, 120, 4
# A model, and a function from a mask of authors to their logits.
_Baseline = tuple[Module, Callable[[Tensor], Tensor]]


def _gcn(data: HeteroData) -> _Baseline:
    flat = data.to_homogeneous(node_attrs=["x"])
    authors = (flat.node_type == data.node_types.index("author")).nonzero().view(-1)
    adj_t = to_torch_csr_tensor(flat.edge_index.flip(0), size=flat.num_nodes)
    model = GCN(flat.x.size(1), _CHANNELS, 2, _NUM_CLASSES, dropout=0.5, cached=True)
    return model, lambda mask: model(flat.x, adj_t)[authors[mask]]


def _han(data: HeteroData) -> _Baseline:
    """Saves time by passing messages only to the authors being scored."""
    ap, pa = ("author", "paper"), ("paper", "author")
    paths = [[ap, pa], [ap, ("paper", "conference"), ("conference", "paper"), pa]]
    graph = AddMetaPaths(paths, drop_orig_edge_types=True)(data.clone())
    x_dict, edges = {"author": data["author"].x}, graph.edge_index_dict
    metadata = ["author"], list(edges)
    conv = HANConv(
        data["author"].num_features, _CHANNELS, metadata, heads=8, dropout=0.6
    )
    classifier = Linear(_CHANNELS, _NUM_CLASSES)

    @cache  # A tensor hashes by identity.
    def edges_into(mask: Tensor) -> dict[tuple[str, str, str], Tensor]:
        return {name: index[:, mask[index[1]]] for name, index in edges.items()}

    def logits(mask: Tensor) -> Tensor:
        return classifier(conv(x_dict, edges_into(mask))["author"][mask])

    return ModuleList([conv, classifier]), logits


def _time_baseline(
    build: Callable[[HeteroData], _Baseline], data: HeteroData
) -> tuple[float, float]:
    torch.manual_seed(0)
    store, start = data["author"], time.perf_counter()
    model, logits = build(data)
    optimizer = torch.optim.Adam(
        model.parameters(), 0.01, weight_decay=5e-4, fused=True
    )
    history = []
    for _ in range(_EPOCHS):
        model.train()
        optimizer.zero_grad()
        F.cross_entropy(logits(store.train_mask), store.y[store.train_mask]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            guess = logits(store.val_mask).argmax(dim=1)
        score = f1_score(store.y[store.val_mask], guess, average="macro")
        history.append((time.perf_counter() - start, score))
    return max(history, key=lambda record: record[1])


def _time_graphmse(data: HeteroData) -> tuple[float, float]:
    settings = {"preset": "paper", "device": "cpu", **PAPER_SETTINGS["dblp_gtn"]}
    start = time.perf_counter()
    history = fit(
        data,
        "author",
        pretrain_epochs=_EPOCHS,
        epochs=_EPOCHS,
        progress=False,
        **settings,
    ).history
    # All that is not training, even what follows it, counts against us.
    overhead = time.perf_counter() - start - history[-1]["seconds"]
    best = max(history[_EPOCHS:], key=lambda record: record["val_macro_f1"])
    return overhead + best["seconds"], best["val_macro_f1"]


def table_7(runner: Runner) -> Iterator[None]:
    yield
    data = load_real("dblp_gtn")
    rivals = {
        "GCN": (partial(_time_baseline, _gcn), 25.50),
        "HAN": (partial(_time_baseline, _han), 88.90),
        "GraphMSE": (partial(_time_graphmse), 22.94),
    }
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in rivals}
    for split in range(runner.num_splits or 3):
        apply_split(data, "author", split)
        for name, (run, _) in rivals.items():
            results[name].append(run(data))
    print_header("Model", "Seconds", "Paper, on its CPU", "Best validation Macro-F1")
    for name, (_, quoted) in rivals.items():
        seconds, scores = zip(*results[name], strict=True)
        print_row(name, summarise(seconds), quoted, summarise(100 * s for s in scores))
