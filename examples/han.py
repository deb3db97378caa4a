"""PyG's HANConv on our mini-batches, without a metapath graph in memory."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.nn import HANConv

from pyg_metapath import MetaPathLoader
from pyg_metapath.datasets import planted_graph
from pyg_metapath.transforms import InstancesToEdges


class HAN(torch.nn.Module):
    def __init__(self, example: HeteroData, num_classes: int) -> None:
        super().__init__()
        self.conv = HANConv(example.num_node_features, 64, example.metadata(), heads=4)
        self.classifier = torch.nn.Linear(64, num_classes)

    def forward(self, batch: HeteroData) -> Tensor:
        out = self.conv(batch.x_dict, batch.edge_index_dict)["author"]
        return self.classifier(out[: batch["author"].batch_size])


def main(num_authors: int = 2000, epochs: int = 10) -> float:
    torch.manual_seed(0)
    data, _ = planted_graph(num_authors)
    paths, edges = ["author-paper-venue", "author-paper-author"], InstancesToEdges()
    train, test = torch.randperm(num_authors).tensor_split([num_authors * 4 // 5])
    loader = MetaPathLoader(data, paths, 10, train, 128, shuffle=True, transform=edges)
    (held_out,) = MetaPathLoader(data, paths, 10, test, len(test), transform=edges)

    model = HAN(held_out, num_classes=4)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for batch in loader:
            logits = model(batch)
            F.cross_entropy(logits, batch["author"].y[: len(logits)]).backward()
            optimizer.step()
            optimizer.zero_grad()
    guess = model.eval()(held_out).argmax(dim=1)
    return float((guess == data["author"].y[test]).float().mean())


if __name__ == "__main__":
    print(f"Test accuracy: {main():.3f}")
