"""Predicts what a user will buy from what they had bought by then.

Each user's taste changes once, so only their latest purchases tell it.
"""

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import MetaPathLoader
from pyg_metapath.nn import GraphMSE

NUM_KINDS, ITEMS_PER_KIND, NUM_DAYS = 4, 25, 40


def make_purchases(num_users: int) -> HeteroData:
    """Each user buys one item a day."""
    user, day = torch.cartesian_prod(torch.arange(num_users), torch.arange(NUM_DAYS)).T
    early, late = torch.randint(NUM_KINDS, (2, num_users))[:, user]
    kind = torch.where(day < torch.randint(NUM_DAYS, (num_users,))[user], early, late)
    item = kind * ITEMS_PER_KIND + torch.randint(ITEMS_PER_KIND, kind.shape)
    data = HeteroData(user={"num_nodes": num_users})
    data["item"].x = torch.eye(NUM_KINDS).repeat_interleave(ITEMS_PER_KIND, dim=0)
    data["user", "buys", "item"].edge_index = torch.stack([user, item])
    data["user", "buys", "item"].time = day
    return data


def questions(data: HeteroData, chosen: Tensor) -> tuple[MetaPathLoader, Tensor]:
    """Asks for the kind of each chosen purchase."""
    buys = data["user", "buys", "item"]
    user, item = buys.edge_index[:, chosen]
    loader = MetaPathLoader(
        data,
        ["user-item"],
        num_neighbors=2,
        input_nodes=user,
        batch_size=256,
        shuffle=True,
        time_attr="time",
        input_time=buys.time[chosen] - 1,  # An edge at the root's time is visible.
        time_window=7,
        temporal_strategy="last",
    )
    return loader, item // ITEMS_PER_KIND


def main(num_users: int = 1000, epochs: int = 2) -> float:
    torch.manual_seed(0)
    data = make_purchases(num_users)
    is_past = data["user", "buys", "item"].time < 30
    loader, y = questions(data, is_past)
    model = GraphMSE.from_data(data, loader.metapaths, NUM_KINDS)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for batch in loader:
            model.loss(
                batch.x_dict, batch.instances, y[batch["user"].input_id]
            ).backward()
            optimizer.step()
            optimizer.zero_grad()

    model.eval()
    loader, y = questions(data, ~is_past)
    right = [
        model(batch.x_dict, batch.instances).argmax(dim=1) == y[batch["user"].input_id]
        for batch in loader
    ]
    return float(torch.cat(right).float().mean())


if __name__ == "__main__":
    print(f"Accuracy on the last ten days: {main():.3f}")
