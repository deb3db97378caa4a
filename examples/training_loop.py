"""GraphMSE in a plain training loop."""

import torch

from pyg_metapath import MetaPathLoader, enumerate_metapaths
from pyg_metapath.datasets import planted_graph
from pyg_metapath.nn import GraphMSE


def main(num_authors: int = 2000, epochs: int = 20) -> float:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    data, _ = planted_graph(num_authors)
    paths = enumerate_metapaths(data, "author", max_hops=2)
    is_train = torch.rand(num_authors) < 0.8
    train = MetaPathLoader(data, paths, 10, is_train, batch_size=64, shuffle=True)
    test = MetaPathLoader(data, paths, 10, ~is_train, batch_size=512, sample_seed=0)

    model = GraphMSE.from_data(data, paths, 4, aggr="mean").to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for epoch in range(epochs):
        model.pretraining = epoch < epochs // 4  # All paths weigh the same at first.
        for batch in train:
            batch = batch.to(device)
            y = batch["author"].y[: batch["author"].batch_size]
            optimizer.zero_grad()
            model.loss(batch.x_dict, batch.instances, y).backward()
            optimizer.step()

    model.eval()
    with torch.no_grad():
        logits = [model(b.x_dict, b.instances) for b in (b.to(device) for b in test)]
    right = torch.cat(logits).argmax(dim=1).cpu() == data["author"].y[~is_train]
    return float(right.float().mean())


if __name__ == "__main__":
    print(f"Test accuracy: {main():.3f}")
