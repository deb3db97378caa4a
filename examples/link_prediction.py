"""Scores a link by the product of two GraphMSE embeddings, one for each end, and by
the instances that lead from one end to the other."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import RandomLinkSplit

from pyg_metapath import LinkMetaPathLoader, MetaPath
from pyg_metapath.loader import MetaPathBatch
from pyg_metapath.nn import GraphMSE

LIKES = ("user", "likes", "item")


class LinkScorer(torch.nn.Module):
    def __init__(self, data: HeteroData, loader: LinkMetaPathLoader) -> None:
        super().__init__()

        def tower(paths: Iterable[MetaPath]) -> GraphMSE:
            options = {"aggr": "mean", "count_weight": True, "root_weight": True}
            near = [path for path in paths if len(path) == 1]
            return GraphMSE.from_data(data, near, 32, align=False, **options)

        self.src, self.dst = tower(loader.src_metapaths), tower(loader.dst_metapaths)
        self.joining = [
            path
            for path in loader.src_metapaths
            if path.node_types[-1] == self.dst.conv.root_type
        ]
        self.worth = torch.nn.Parameter(torch.ones(len(self.joining)))

    def forward(self, batch: MetaPathBatch) -> Tensor:
        src, dst = batch.src_instances, batch.dst_instances
        score = (self.src(batch.x_dict, src) * self.dst(batch.x_dict, dst)).sum(dim=1)
        n_id = dst.n_id[dst.root_type]
        for path, worth in zip(self.joining, self.worth, strict=True):
            found = src[path]
            arrives = n_id[found.packed[:, -1]] == n_id[dst.roots][found.batch]
            count = found.batch[arrives].bincount(minlength=found.num_roots)
            score = score + worth * count.log1p()
        return score


def train_epoch(
    model: LinkScorer, loader: LinkMetaPathLoader, optimizer: torch.optim.Optimizer
) -> None:
    model.train()
    for batch in loader:
        (label,) = batch.edge_label_dict.values()
        F.binary_cross_entropy_with_logits(model(batch), label).backward()
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def auroc(model: LinkScorer, loader: LinkMetaPathLoader) -> float:
    model.eval()
    scores, labels = zip(
        *((model(batch), *batch.edge_label_dict.values()) for batch in loader),
        strict=True,
    )
    return roc_auc_score(torch.cat(labels), torch.cat(scores))


def make_likes(num_users: int) -> HeteroData:
    """Users and items fall into ten groups, and a user likes items of their own."""
    user = torch.arange(num_users).repeat(10)
    item = user % 10 + 10 * torch.randint(30, user.shape)
    data = HeteroData(user={"num_nodes": num_users}, item={"num_nodes": 300})
    data[LIKES].edge_index = torch.stack([user, item]).unique(dim=1)
    return data


def main(num_users: int = 1000, epochs: int = 5) -> float:
    torch.manual_seed(0)
    # The held-out links leave the graph. The others stay in it, and are also the
    # labels: the loader hides from each link's instances the link itself.
    data, held_out, _ = RandomLinkSplit(0.1, 0.0, edge_types=LIKES)(
        make_likes(num_users)
    )
    paths = ["user-item", "item-user", "user-item-user-item"]
    train = LinkMetaPathLoader(
        data, paths, 5, LIKES, batch_size=256, shuffle=True, neg_sampling="binary"
    )
    links, labels = held_out[LIKES].edge_label_index, held_out[LIKES].edge_label
    test = LinkMetaPathLoader(data, paths, 5, (LIKES, links), labels, batch_size=1024)

    model = LinkScorer(data, train)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    for _ in range(epochs):
        train_epoch(model, train, optimizer)
    return auroc(model, test)


if __name__ == "__main__":
    print(f"AUROC on held-out links: {main():.3f}")
