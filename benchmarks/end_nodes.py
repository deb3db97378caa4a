"""Times the draw of 100 distinct end nodes, and tests on large graphs that it is
uniform."""

import torch
from scipy.stats import chi2
from torch import Tensor
from torch_geometric.data import HeteroData

from benchmarks.graphs import load_real
from benchmarks.runs import initials
from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import EndNodeSampler, MetaPath, graph
from pyg_metapath.datasets import mag_shaped

_BOUND, _NUM_BINS, _TRIALS = 100, 20, 200


def uniformity(data: HeteroData, path: MetaPath, roots: Tensor) -> float:
    """Returns the p-value of a chi-square test, pooled over the roots. A root's ends
    are binned by the edges that lead to them, which a biased draw would follow."""
    degree = torch.tensor(graph.read_edges(data, path.edge_types[-1]).target).bincount()
    every = EndNodeSampler(data, [path], -1).sample(roots, 0, padded=False)[path]
    sampler = EndNodeSampler(data, [path], _BOUND)
    draws = torch.stack(
        [sampler.sample(roots, s)[path].index for s in range(_TRIALS)], 1
    )
    statistic = freedom = 0.0
    for ends, drawn in zip(
        every.packed[:, 1].split(every.count.tolist()), draws, strict=True
    ):
        if len(ends) <= _BOUND:
            continue
        ends = ends.sort().values
        bins = degree[ends].argsort().argsort() * _NUM_BINS // len(ends)
        seen = bins[torch.searchsorted(ends, drawn[..., 1].flatten().clone())]
        expected = bins.bincount() * _BOUND * _TRIALS / len(ends)
        # Drawing without replacement shrinks the variance by this factor.
        shrink = (len(ends) - _BOUND) / (len(ends) - 1)
        errors = (seen.bincount(minlength=_NUM_BINS) - expected) ** 2 / expected
        statistic += float(errors.sum()) / shrink
        freedom += _NUM_BINS - 1
    return chi2.sf(statistic, freedom)


def report(name: str, data: HeteroData, text: str) -> None:
    path = MetaPath.parse(text, data)
    roots = torch.randint(data[path.node_types[0]].num_nodes, (40, 128))
    some, every = (EndNodeSampler(data, [path], k, num_threads=1) for k in (_BOUND, -1))
    ends = every.sample(roots[0], 0, padded=False)[path].count.float().mean()
    times = compare({"some": lambda i: some.sample(roots[i], i)}, rounds=9, calls=4)
    each = times["some"].median * 1000 / roots.size(1)
    p = uniformity(data, path, roots[0, :32])
    print_row(name, initials(path), f"{ends:,.0f}", f"{each:.0f}", f"{p:.2f}")


def main() -> None:
    print(describe_machine())
    torch.manual_seed(0)
    print_header("Graph", "Path", "Mean ends", "µs per root, one thread", "p")
    data = mag_shaped()
    for text in (
        "author-paper",
        "field-paper",
        "field-paper-author",
        "field-paper-field-paper",
    ):
        report("MAG-shaped", data, f"paper-{text}")
    data = load_real("yelp_hahe")
    for middle in ("user", "keyword"):
        report("yelp_hahe", data, f"business-review-{middle}-review-business")


if __name__ == "__main__":
    main()
