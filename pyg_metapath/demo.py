"""Trains GraphMSE on a generated graph: `python -m pyg_metapath.demo`."""

from pyg_metapath import fit
from pyg_metapath.datasets import planted_graph


def main() -> None:
    data, planted = planted_graph()
    print(f"A random graph of {data.num_nodes:,} nodes and {data.num_edges:,} edges.")
    print(f"Each author's class follows from one path: {planted}")
    print(
        "GraphMSE is given every path of up to two hops, and has to find it.\n",
        flush=True,
    )

    result = fit(data, "author")

    rank = [entry.metapath for entry in result.ranking].index(planted) + 1
    print(f"\n{result}\n")
    print("Importance is the rise in validation loss without the path.")
    print(f"The planted path ranks {rank} of {len(result.ranking)}.")


if __name__ == "__main__":
    main()
