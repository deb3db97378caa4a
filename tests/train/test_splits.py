import pytest
import torch

from tests.graphs import set_masks


def sizes(split):
    assert len(torch.cat(split).unique()) == sum(map(len, split))
    return [len(nodes) for nodes in split]


def test_without_masks_the_labelled_nodes_split_80_10_10(data, quick_fit):
    data["author"].y[100:] = -1
    split = quick_fit(data).split
    assert sizes(split) == [80, 10, 10]
    assert torch.cat(split).max() < 100


def test_given_masks_are_followed(data, quick_fit):
    parts = {"train": range(50), "val": range(60, 80), "test": range(100, 200)}
    set_masks(data["author"], **parts)
    split = quick_fit(data).split
    assert [nodes.tolist() for nodes in split] == [list(r) for r in parts.values()]


def test_validation_is_carved_from_training(data, quick_fit):
    set_masks(data["author"], train=range(100))
    result = quick_fit(data)
    assert sizes(result.split) == [90, 10, 0]
    assert result.split.val.max() < 100
    assert list(result.scores) == ["val"]


def test_a_test_mask_alone_keeps_its_nodes_out(data, quick_fit):
    set_masks(data["author"], test=range(100))
    split = quick_fit(data).split
    assert sizes(split) == [90, 10, 100]
    assert split.test.max() < 100


def test_overlapping_masks_are_refused(data, quick_fit):
    set_masks(data["author"], train=range(100), test=range(95, 200))
    with pytest.raises(ValueError, match="share 5 nodes"):
        quick_fit(data)


def test_ids_in_place_of_a_mask_are_refused(data, quick_fit):
    data["author"].train_mask = torch.arange(200)
    with pytest.raises(TypeError, match="index_to_mask"):
        quick_fit(data)
