"""Times weighted, temporal and excluding draws beside plain ones, on one thread."""

from collections.abc import Callable
from typing import Any

import torch

from benchmarks.graphs import MAG_PATHS
from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import MetaPathSampler
from pyg_metapath.datasets import mag_shaped

_WRITES = "author", "writes", "paper"
_DRAWS: dict[str, dict[str, Any]] = {
    "Plain": {},
    "Excluding a link": {},
    "Weighted": {"weight_attr": "weight"},
    "By time": {"time_attr": "time"},
    "Latest": {"time_attr": "time", "temporal_strategy": "last"},
}


def main() -> None:
    torch.set_num_threads(1)
    print(describe_machine())
    torch.manual_seed(0)
    data = mag_shaped()
    for store in data.edge_stores:
        store.weight = torch.rand(store.num_edges)
        store.time = torch.randint(1000, (store.num_edges,))

    def make(path: str, name: str) -> Callable[[int], int]:
        sampler = MetaPathSampler(data, path, 10, **_DRAWS[name])
        links = data[_WRITES].edge_index[
            :, torch.randint(data[_WRITES].num_edges, (100, 1024))
        ]
        roots = torch.randint(data["paper"].num_nodes, (100, 1024))
        links[1], time = roots, torch.full((1024,), 800)

        def draw(i: int) -> int:
            found = sampler.sample(
                roots[i],
                seed=i,
                input_time=time if "time_attr" in _DRAWS[name] else None,
                exclude=(_WRITES, links[:, i]) if name == "Excluding a link" else None,
            )
            return found[path].num_instances

        return draw

    print_header("ns per instance", *_DRAWS)
    for label, path in MAG_PATHS.items():
        rivals = {name: make(path, name) for name in _DRAWS}
        times = compare(rivals)
        print_row(
            label, *(f"{1e6 * times[n].median / rivals[n](0):.0f}" for n in rivals)
        )


if __name__ == "__main__":
    main()
