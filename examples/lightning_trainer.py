"""GraphMSE or HAHE under PyTorch Lightning, in bfloat16, on one process or more."""

import argparse

import lightning
import torch
from torch import Tensor
from torchmetrics import Accuracy

from pyg_metapath import MetaPathLoader
from pyg_metapath.datasets import planted_graph
from pyg_metapath.loader import MetaPathBatch
from pyg_metapath.nn import HAHE, GraphMSE


class Classifier(lightning.LightningModule):
    def __init__(self, model: GraphMSE | HAHE) -> None:
        super().__init__()
        self.model = model
        self.accuracy = Accuracy("multiclass", num_classes=4)

    def on_train_epoch_start(self) -> None:
        self.model.pretraining = self.current_epoch < 2

    def training_step(self, batch: MetaPathBatch) -> Tensor:
        y = batch["author"].y[: batch["author"].batch_size]
        return self.model.loss(batch.x_dict, batch.instances, y)

    def validation_step(self, batch: MetaPathBatch) -> None:
        logits = self.model(batch.x_dict, batch.instances)
        self.accuracy.update(logits, batch["author"].y[: len(logits)])
        self.log("accuracy", self.accuracy, prog_bar=True, batch_size=len(logits))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01)


def main(model: str, devices: int, num_authors: int, epochs: int) -> None:
    lightning.seed_everything(0)
    data, _ = planted_graph(num_authors)
    net: GraphMSE | HAHE
    if model == "hahe":
        paths = ["author-paper-venue-paper-author", "author-paper-author"]
        net = HAHE.from_data(data, paths, 4, 32, structure="middles")
    else:
        paths = ["author-paper-venue", "author-paper-author"]
        net = GraphMSE.from_data(data, paths, 4, aggr="mean")
    is_train, ends = torch.rand(num_authors) < 0.8, model == "hahe"
    train = MetaPathLoader(
        data, paths, 10, is_train, 64, shuffle=True, distinct_ends=ends
    )
    val = MetaPathLoader(
        data, paths, 10, ~is_train, 64, distinct_ends=ends, sample_seed=0
    )

    trainer = lightning.Trainer(
        devices=devices,  # Lightning divides the roots among them.
        max_epochs=epochs,
        precision="bf16-mixed",
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(Classifier(net), train, val)
    trainer.print(f"Validation accuracy: {trainer.callback_metrics['accuracy']:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["graphmse", "hahe"], default="graphmse")
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--num-authors", type=int, default=2000)
    parser.add_argument("--epochs", type=int, default=10)
    main(**vars(parser.parse_args()))
