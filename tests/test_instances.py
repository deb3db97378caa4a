import pickle

import pytest
import torch

from pyg_metapath import MetaPath, MetaPathSampler
from tests.graphs import AA, AB, BA, random_multigraph

ABA = MetaPath([AB, BA])
FORMS = "index", "packed", "edge_id", "packed_edge_id", "count", "mask", "ptr", "batch"


@pytest.fixture
def sampler():
    return MetaPathSampler(random_multigraph(0), [ABA], 3, edge_ids=True)


def test_forms_describe_the_same_rows(sampler):
    roots = torch.tensor([3, 0, 2, 3, 7])
    found = sampler.sample(roots, seed=0)[ABA]
    assert found.index.shape == (5, found.count.max(), 3)
    assert found.index.dtype == torch.int64
    assert found.index.is_contiguous()
    assert torch.equal(found.mask, (found.index >= 0).all(dim=2))
    assert (found.index[~found.mask] == -1).all()
    assert (found.edge_id[~found.mask] == -1).all()
    assert torch.equal(found.packed, found.index[found.mask])
    assert torch.equal(found.packed_edge_id, found.edge_id[found.mask])
    assert torch.equal(found.packed[:, 0], roots[found.batch])
    assert found.ptr.tolist() == [0, *found.count.cumsum(0).tolist()]
    assert found.tolist() == found.packed.tolist()


@pytest.mark.parametrize("padded", [True, False])
def test_either_stored_form_gives_the_other_on_any_device(sampler, padded, device):
    expected = sampler.sample(range(8), seed=0)[ABA]
    found = sampler.sample(range(8), seed=0, padded=padded).to(device)[ABA]
    for form in FORMS:
        assert getattr(found, form).device.type == device.type
        assert torch.equal(getattr(found, form).cpu(), getattr(expected, form))


@pytest.mark.parametrize("padded", [True, False])
def test_conversion_reads_no_value_from_the_device(sampler, padded):
    found = sampler.sample(range(8), seed=0, padded=padded)[ABA]
    moved = found.to("meta")
    for form in FORMS:
        assert getattr(moved, form).shape == getattr(found, form).shape


def test_paths_are_found_by_any_of_their_names():
    pairs = [("a", "b"), ("b", "a")]
    backwards = [("a", "rev_follows", "a")]
    sampler = MetaPathSampler(random_multigraph(0), [pairs, "a-a", backwards])
    found = pickle.loads(pickle.dumps(sampler.sample([1]).to("cpu")))
    assert list(found) == [ABA, MetaPath([AA]), MetaPath(backwards)]
    for key in (pairs, [AB, BA], "a-b-a", str(ABA)):
        assert key in found
        assert found[key] is found.get(key) is found[ABA]
    assert found["a-a"] is found[[AA]] is not found[backwards]
    assert "a-b" not in found
    with pytest.raises(KeyError, match="not among the paths"):
        found["a-b"]
