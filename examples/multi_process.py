"""Trains on ogbn-mag with several processes that share one copy of it.

    python -m examples.multi_process prepare FOLDER [--generated SCALE]
    torchrun --nproc-per-node 2 -m examples.multi_process train FOLDER

A run that is killed goes on from its checkpoint when it is started again.
"""

import argparse
import os
from pathlib import Path

import torch
from torch_geometric.data import HeteroData
from torch_geometric.datasets import OGB_MAG

from pyg_metapath import FitResult, GraphIndex, fit
from pyg_metapath.datasets import mag_shaped


def prepare(folder: Path, data: HeteroData) -> None:
    GraphIndex(data).save(folder / "graph.index")
    torch.save(data.to_dict(), folder / "graph.pt")


def load(folder: Path, mmap: bool = True) -> HeteroData:
    """Processes that map one file share its memory."""
    return HeteroData.from_dict(torch.load(folder / "graph.pt", mmap=mmap))


def train(folder: Path, epochs: int) -> FitResult:
    return fit(
        load(folder),
        "paper",
        index=folder / "graph.index",
        checkpoint=folder / "checkpoint.pt",
        batch_size=512,
        pretrain_epochs=1,
        epochs=epochs,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("step", choices=["prepare", "train"])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--generated", type=float, metavar="SCALE", help="a stand-in, with no download"
    )
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    if args.step == "train":
        result = train(args.folder, args.epochs)
        if os.environ.get("RANK", "0") == "0":
            print(result)
    elif args.generated:
        prepare(args.folder, mag_shaped(scale=args.generated, num_features=128))
    else:  # This variant has features for every type.
        prepare(args.folder, OGB_MAG(str(args.folder), preprocess="metapath2vec")[0])
