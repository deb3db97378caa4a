import pytest
import torch
from torch.testing import assert_close

from pyg_metapath.ops.sparse_product import product, sparse_if_faster, sum_bags


@pytest.fixture
def words():
    return torch.randn(700, 131) * (torch.rand(700, 131) < 0.1)


def test_the_product_and_two_derivatives_are_the_dense_ones(words):
    weight, results = torch.randn(131, 5, requires_grad=True), []
    rows = sparse_if_faster(words)
    assert not isinstance(rows, torch.Tensor)
    for x in (rows, words):
        out = product(x, weight)
        (first,) = torch.autograd.grad(out.square().mean(), weight, create_graph=True)
        results.append((out, first, *torch.autograd.grad(first.square().sum(), weight)))
    assert_close(*results)


def test_each_block_of_sums_has_columns_of_its_own(words):
    nodes, ptr = torch.tensor([3, 3, 9, 3, 5, 0]), torch.tensor([0, 4, 4, 5, 6])
    sums = torch.stack([words[bag].sum(dim=0) for bag in nodes.split([4, 0, 1, 1])])
    found = sum_bags(sparse_if_faster(words), 131, nodes, ptr, block_size=2)
    assert_close(found @ torch.eye(262), torch.block_diag(*sums.split(2)))


def test_dense_features_stay_dense(words):
    assert isinstance(sparse_if_faster(words + 1), torch.Tensor)
