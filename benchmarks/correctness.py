"""Checks the sampler against brute force, chi-square and itself on more threads."""

import hashlib
from collections import Counter
from math import comb

import torch
from scipy.stats import chisquare

from benchmarks.graphs import MAG_PATHS
from benchmarks.timing import print_header, print_row
from pyg_metapath import MetaPathSampler, enumerate_metapaths
from pyg_metapath.datasets import mag_shaped
from tests.brute_force import all_instances, rows_of
from tests.graphs import AB, BA, make_graph, random_multigraph

_TRIALS = 100_000


def equals_brute_force() -> bool:
    print_header("Revisit", "Multigraphs", "Instances", "Roots that differ")
    passed = True
    for revisit in (False, True):
        total = wrong = 0
        for seed in range(20):
            data = random_multigraph(seed, num_edges=20)
            paths = enumerate_metapaths(data, "a", max_hops=3)
            sampler = MetaPathSampler(data, paths, -1, revisit, edge_ids=True)
            for path, found in sampler.sample(range(8)).items():
                total += found.num_instances
                wrong += sum(
                    rows_of(found, root) != all_instances(data, path, root, revisit)
                    for root in range(8)
                )
        print_row(revisit, 20, f"{total:,}", wrong)
        passed &= wrong == 0
    return passed


def passes_chi_square() -> bool:
    print_header("Eligible edges", "Edges to the root", "λ", "Subsets seen", "p")
    passed = True
    for eligible, banned, bound in [(4, 0, 2), (10, 0, 5), (10, 1, 5), (12, 9, 10)]:
        back = [(0, 0)] * banned + [(0, a + 1) for a in range(eligible)]
        data = make_graph({"a": eligible + 1, "b": 1}, {AB: [(0, 0)], BA: back})
        sampler = MetaPathSampler(data, ["a-b-a"], bound)
        counts = Counter(
            frozenset(sampler.sample([0], seed)["a-b-a"].index[0, :, 2].tolist())
            for seed in range(_TRIALS)
        )
        p, expected = chisquare(list(counts.values())).pvalue, comb(eligible, bound)
        print_row(eligible, banned, bound, f"{len(counts)} of {expected}", f"{p:.2f}")
        passed &= p > 1e-3 and len(counts) == expected
    return passed


def ignores_threads() -> bool:
    print_header("Threads", "SHA-256 of the four paths' instances")
    data, digests = mag_shaped(), set()
    roots = torch.arange(0, data["paper"].num_nodes, 181)
    for threads in (1, 2, 3, 8):
        sampler = MetaPathSampler(data, MAG_PATHS.values(), num_threads=threads)
        digest = hashlib.sha256()
        for found in sampler.sample(roots, seed=0).values():
            digest.update(found.index.numpy().data)
        print_row(threads, digest.hexdigest()[:16])
        digests.add(digest.digest())
    return len(digests) == 1


def main() -> None:
    if not all([equals_brute_force(), passes_chi_square(), ignores_threads()]):
        raise SystemExit("A check failed")


if __name__ == "__main__":
    main()
