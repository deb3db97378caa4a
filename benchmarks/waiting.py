"""Measures how long training on the MAG-shaped graph waits for its data."""

import argparse
from collections.abc import Iterable

import torch

from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import enumerate_metapaths
from pyg_metapath.datasets import mag_shaped
from pyg_metapath.train.feed import Batch, Step
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[128, 1024])
    parser.add_argument("--steps", type=int, default=50)
    args = parser.parse_args(words)
    print(describe_machine())
    data = mag_shaped(scale=args.scale, num_features=128)
    paths, y = enumerate_metapaths(data, "paper", 2), data["paper"].y
    feed = GraphMSERecipe().feed(data, paths, args.device)

    def measure(size: int, recipe: GraphMSERecipe) -> None:
        model = recipe.model(data, paths, 4).to(args.device)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)

        def train(batches: Iterable[Batch]) -> None:
            for x_dict, instances, labels, _ in batches:
                model.loss(x_dict, instances, labels).backward()
                optimizer.step()
                optimizer.zero_grad()

        steps = [Step(torch.randint(len(y), (size,)), i) for i in range(args.steps)]
        ready = [*feed.batches(steps[:4], y)] * args.steps
        rivals = {
            "fed": lambda _: train(feed.batches(steps, y)),
            "ready": lambda _: train(ready[: args.steps]),
        }
        fed, alone = (t.median / args.steps for t in compare(rivals, 3, 1).values())
        print_row(
            size,
            recipe.hidden_channels or "none",
            f"{fed:.2f}",
            f"{alone:.2f}",
            f"{1 - alone / fed:.0%}",
        )

    print_header(
        "Roots", "Hidden layer", "Step, ms", "With its data in place, ms", "Waiting"
    )
    for size in args.batch_sizes:
        for recipe in (GraphMSERecipe(), GraphMSERecipe(hidden_channels=256)):
            measure(size, recipe)


if __name__ == "__main__":
    main()
