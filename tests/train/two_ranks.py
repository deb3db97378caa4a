"""What each of two ranks runs for test_distributed.py. It saves what it finds."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from pyg_metapath import MetaPathLoader, MetaPathSampler, fit
from pyg_metapath.datasets import planted_graph
from pyg_metapath.nn import HAHE, GraphMSE, LossOf
from pyg_metapath.train.trainer import Trainer

FIT = {"pretrain_epochs": 2, "epochs": 3, "progress": False, "device": "cpu"}
SOLVE = {"max_hops": 2, "progress": False, "device": "cpu"}
# Without dropout or alignment nothing is random, so ranks must equal one process.
EXACT = {
    "graphmse": {**FIT, "dropout": 0, "align": False, "batch_size": 33, "top_k": 3},
    "hahe": {
        **FIT,
        "dropout": 0,
        "max_hops": 2,
        "batch_size": 1,
        "epochs": 1,
        "batches_per_epoch": 9,
    },
}
PATHS = ["author-paper-author", "author-institution-author"]


def make_graph():
    """The first 50 authors have no institution."""
    data, _ = planted_graph(101)
    works_at = data["author", "works_at", "institution"]
    works_at.edge_index = works_at.edge_index[:, 50:]
    return data


def first_step(data, roots, wrap, device="cpu"):
    torch.manual_seed(0)
    model = GraphMSE.from_data(data, PATHS, 4).to(device)
    found = MetaPathSampler(data, PATHS).sample(roots, seed=0).to(device)
    wrapped = wrap(model)
    wrapped(data.to(device).x_dict, found).square().mean().backward()
    grads = {n: p.grad for n, p in model.named_parameters() if "alignment" not in n}
    return grads, model.conv.selection.weight


def own_loop(data, kind):
    torch.manual_seed(dist.get_rank())
    model = kind.from_data(data, PATHS, 4)
    loader = MetaPathLoader(data, PATHS, batch_size=25, shuffle=True, shard=True)
    loss, epochs = DistributedDataParallel(LossOf(model)), []
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for model.pretraining in (True, False):
        epochs.append([])
        for batch in loader:
            store = batch["author"]
            optimizer.zero_grad()
            loss(batch.x_dict, batch.instances, store.y[: store.batch_size]).backward()
            optimizer.step()
            epochs[-1].append(store.n_id[: store.batch_size].tolist())
    return epochs, model.state_dict()


def resumed(data, file):
    validate = Trainer._validate

    def validate_or_stop(self):
        if len(self.history) == 3:
            raise InterruptedError
        return validate(self)

    Trainer._validate = validate_or_stop
    try:
        fit(data, "author", checkpoint=file, checkpoint_seconds=0, **FIT)
    except InterruptedError:
        Trainer._validate = validate
        return fit(data, "author", checkpoint=file, **FIT).predict_proba()


def main(folder):
    data, out = make_graph(), {}
    for model, options in EXACT.items():  # The first call joins the ranks.
        out[model] = fit(data, "author", model, **options).predict_proba()
    rank = dist.get_rank()
    out["solved"] = fit(data, "author", **SOLVE).predict_proba()
    out["whole"] = fit(data, "author", **FIT).predict_proba()
    out["resumed"] = resumed(data, folder / "run")
    stale, out["errors"] = make_graph(), []
    stale["venue"].x += rank
    for graph, lr in [(data, 0.1 + rank), (stale, 0.1)]:
        try:
            fit(graph, "author", lr=lr, **FIT)
        except ValueError as error:
            out["errors"].append(str(error))
    if rank == 1:
        out["alone"] = fit(data, "author", distributed=False, **FIT).predict_proba()
    out["step"] = first_step(
        data, range(50 * rank, 50 * rank + 50), DistributedDataParallel
    )
    out["loops"] = [own_loop(data, kind) for kind in (GraphMSE, HAHE)]
    torch.save(out, folder / str(rank))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
