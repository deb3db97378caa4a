import pytest

from pyg_metapath import MetaPathSampler
from tests.graphs import random_multigraph, star


@pytest.mark.parametrize(
    "options", [{}, {"max_instances": 9}, {"pad_to": 5, "edge_ids": True}]
)
def test_the_estimate_is_close_to_the_sample(options):
    data = random_multigraph(0, size=3000, num_edges=12_000)
    sampler = MetaPathSampler(data, ["a-b-a-a", "a-b-c"], [3, -1, 2], **options)
    for path, found in sampler.sample(range(3000)).items():
        estimate = sampler.estimate()[path]
        forms = (found.packed, found.packed_edge_id), (found.index, found.edge_id)
        packed, padded = (sum(t.nbytes for t in f if t is not None) for f in forms)
        assert estimate.num_instances == pytest.approx(found.num_instances, rel=0.05)
        assert estimate.packed_bytes == pytest.approx(packed, rel=0.05)
        assert estimate.max_padded_bytes >= padded


def test_a_request_too_large_to_draw_can_be_estimated():
    sampler = MetaPathSampler(star(10**5), ["a-b-a-b-a-b"], -1, revisit=True)
    assert sampler.estimate()["a-b-a-b-a-b"].num_instances == 10**15
    assert sampler.estimate([])["a-b-a-b-a-b"] == (0, 0, 0)
