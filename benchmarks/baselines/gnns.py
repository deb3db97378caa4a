"""PyG's HAN, HGT and heterogeneous GraphSAGE."""

import copy
import warnings
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module, ModuleDict, ModuleList, Parameter
from torch_geometric.data import HeteroData
from torch_geometric.nn import HANConv, HeteroConv, HGTConv, SAGEConv

from pyg_metapath import EndNodeSampler, enumerate_metapaths
from pyg_metapath.graph import EdgeType
from pyg_metapath.ops.sparse_product import sparse_if_faster
from pyg_metapath.rows import CsrRows

_CHANNELS, _MAX_EPOCHS, _PATIENCE = 64, 300, 20
_HAN_NEIGHBORS = 128  # Drawn anew in each step. The final prediction takes all.


class Input(Module):
    """Projects the features of one type, and adds an embedding if it has none or if
    `embed` is set. Columns are standardised, unless they are a bag of words."""

    def __init__(
        self, x: Tensor | None, num_nodes: int, embed: bool, norm: bool
    ) -> None:
        super().__init__()
        self.norm = norm
        self.table = self.x = None
        if x is None or embed:
            self.table = Parameter(0.01 * torch.randn(num_nodes, _CHANNELS))
        if x is not None:
            self.lin = Linear(x.size(1), _CHANNELS)
            is_bag = x.count_nonzero() < x.numel() / 2
            scaled = (x - x.mean(dim=0)) / x.std(dim=0).clamp(min=1e-6)
            self.x = sparse_if_faster(x if is_bag else scaled)

    def forward(self, dropout: float) -> Tensor:
        out: Tensor = torch.zeros(()) if self.table is None else self.table
        if isinstance(self.x, CsrRows):
            value = F.dropout(self.x.value, dropout, self.training)
            out = out + self.x._replace(value=value) @ self.lin.weight.T + self.lin.bias
        elif self.x is not None:
            out = out + self.lin(self.x)
        return _norm(out) if self.norm else out


class Network(Module):
    """Layers of HAN, HGT or SAGE over the graph's relations."""

    def __init__(
        self,
        data: HeteroData,
        target: str,
        model: str,
        layers: int,
        dropout: float,
        embed: bool,
        norm: bool,
    ) -> None:
        super().__init__()
        self.target, self.dropout, self.act = target, dropout, _norm if norm else F.elu
        self.edges: list[dict[EdgeType, Tensor]] = []
        types = [target]
        for _ in range(layers):  # Each layer computes only what the next one reads.
            edges = {k: v for k, v in data.edge_index_dict.items() if k[2] in types}
            types = list(dict.fromkeys(types + [src for src, _, _ in edges]))
            self.edges.insert(0, edges)
        self.convs = ModuleList(_layer(model, [*edges]) for edges in self.edges)
        self.inputs = ModuleDict(
            {t: Input(data[t].get("x"), data[t].num_nodes, embed, norm) for t in types}
        )
        self.classifier = Linear(_CHANNELS, int(data[target].y.max()) + 1)

    def forward(self, roots: Tensor, exact: bool = False) -> Tensor:
        h = {t: source(self.dropout) for t, source in self.inputs.items()}
        for conv, edges in zip(self.convs, self.edges, strict=True):
            h = {t: self.act(x) for t, x in conv(h, edges).items() if x is not None}
            h = {t: F.dropout(x, self.dropout, self.training) for t, x in h.items()}
        return self.classifier(h[self.target][roots])


class HAN(Module):
    """One layer over the symmetric metapaths of up to `2 * layers` hops."""

    def __init__(
        self,
        data: HeteroData,
        target: str,
        layers: int,
        dropout: float,
        embed: bool,
        norm: bool,
    ) -> None:
        super().__init__()
        paths = [
            path
            for path in enumerate_metapaths(data, target, 2 * layers)
            if path.node_types == path.node_types[::-1]
            and path.node_types.count(target) == 2
        ]
        self.samplers = [EndNodeSampler(data, paths, n) for n in (_HAN_NEIGHBORS, -1)]
        self.types = [("all", str(i), "roots") for i in range(len(paths))]
        self.dropout = dropout
        self.input = Input(data[target].get("x"), data[target].num_nodes, embed, norm)
        metadata = ["all", "roots"], self.types
        self.conv = HANConv(_CHANNELS, _CHANNELS, metadata, heads=8, dropout=dropout)
        self.lin_root = Linear(_CHANNELS, _CHANNELS)
        self.classifier = Linear(_CHANNELS, int(data[target].y.max()) + 1)

    def forward(self, roots: Tensor, exact: bool = False) -> Tensor:
        seed = None if self.training else 0
        found = self.samplers[exact].sample(roots, seed, padded=False).values()
        edges = [torch.stack([f.packed[:, 1], f.batch]) for f in found]
        x = self.input(self.dropout)
        h = self.conv(
            {"all": x, "roots": x[roots]}, dict(zip(self.types, edges, strict=True))
        )
        h = h["roots"] + self.lin_root(x[roots])
        return self.classifier(F.dropout(h, self.dropout, self.training))


def _norm(x: Tensor) -> Tensor:
    return F.layer_norm(x, (_CHANNELS,))


def _layer(model: str, edge_types: Sequence[EdgeType]) -> Module:
    if model == "sage":
        with warnings.catch_warnings(action="ignore"):  # That it skips some types.
            return HeteroConv({k: SAGEConv(_CHANNELS, _CHANNELS) for k in edge_types})
    node_types = list(dict.fromkeys(t for k in edge_types for t in k[::2]))
    conv, heads = (HANConv, 8) if model == "han" else (HGTConv, 2)
    return conv(_CHANNELS, _CHANNELS, metadata=(node_types, edge_types), heads=heads)


def classify(
    data: HeteroData,
    target: str,
    model: str,
    layers: int = 2,
    dropout: float = 0.5,
    embed: bool = False,
    lr: float = 0.005,
    weight_decay: float = 1e-3,
    metapaths: bool = True,
    by_accuracy: bool = False,
    norm: bool = False,
) -> Tensor:
    """Returns every node's class, from the epoch with the least validation loss, or
    the best balanced accuracy. Without `metapaths`, HAN runs on the graph's own
    relations. `norm` selects layer normalisation and AdamW, as HGT's authors use."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # Decayed weights would slow every product.
    net: Module
    if model == "han" and metapaths:
        net = HAN(data, target, layers, dropout, embed, norm)
    else:
        net = Network(data, target, model, layers, dropout, embed, norm)
    y = data[target].y
    train, val = (
        data[target][f"{s}_mask"].nonzero().view(-1) for s in ("train", "val")
    )
    weight = y[train].bincount().reciprocal()
    adam = torch.optim.AdamW if norm else torch.optim.Adam
    optimizer = adam(net.parameters(), lr, weight_decay=weight_decay)
    least, best_epoch, best = torch.inf, 0, {}
    for epoch in range(_MAX_EPOCHS):
        optimizer.zero_grad()
        F.cross_entropy(net.train()(train), y[train], weight).backward()
        optimizer.step()
        with torch.no_grad():
            logits = net.eval()(val)
        loss = float(F.cross_entropy(logits, y[val], weight))
        if by_accuracy:
            loss = float((logits.argmax(dim=1) != y[val]).float() @ weight[y[val]])
        if loss < least:
            least, best_epoch, best = loss, epoch, copy.deepcopy(net.state_dict())
        elif epoch - best_epoch >= _PATIENCE:
            break
    net.load_state_dict(best)
    with torch.no_grad():
        return net(torch.arange(len(y)), exact=True).argmax(dim=1)
