"""Two real gloo ranks on loopback."""

from itertools import chain

import pytest
import torch
from torch.testing import assert_close

from pyg_metapath import fit
from tests.subprocesses import run_ranks
from tests.train.two_ranks import EXACT, FIT, SOLVE, first_step, make_graph


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    run_ranks("--module", "tests.train.two_ranks", folder)
    return [torch.load(folder / str(rank)) for rank in range(2)]


@pytest.mark.parametrize("model", EXACT)
def test_fit_takes_the_steps_of_one_process(ranks, model):
    assert torch.equal(ranks[0][model], ranks[1][model])
    alone = fit(make_graph(), "author", model, **EXACT[model])
    assert_close(ranks[0][model], alone.predict_proba(), atol=2e-3, rtol=0)


def test_all_ranks_get_the_first_ones_closed_form(ranks):
    assert torch.equal(ranks[0]["solved"], ranks[1]["solved"])
    alone = fit(make_graph(), "author", **SOLVE)
    assert_close(ranks[0]["solved"], alone.predict_proba(), atol=0.02, rtol=0)


def test_fit_resumes_to_the_same_result(ranks):
    assert all(torch.equal(rank["resumed"], ranks[0]["whole"]) for rank in ranks)


def test_ranks_with_different_jobs_are_refused_or_run_alone(ranks):
    for setting, graph in (rank["errors"] for rank in ranks):
        assert "differ in their setting 'lr'" in setting
        assert "differ in their graph" in graph
    alone = fit(make_graph(), "author", **FIT)
    assert_close(ranks[1]["alone"], alone.predict_proba(), atol=2e-3, rtol=0)


def test_attention_and_gradients_are_those_of_the_joint_batch(ranks):
    """One of the first rank's paths is empty, and no discriminator is used."""
    expected = first_step(make_graph(), range(100), lambda model: model)
    for rank in ranks:
        assert_close(rank["step"], expected)


def test_a_loop_of_ones_own_shards_the_roots_and_ends_with_equal_weights(ranks):
    for (first, weights), (second, others) in zip(
        *(r["loops"] for r in ranks), strict=True
    ):
        assert first[0] != first[1]
        for a, b in zip(first, second, strict=True):
            assert [*map(len, a)] == [*map(len, b)] == [25, 25, 1]
            assert set(chain(*a, *b)) == set(range(101))
        assert_close(weights, others, atol=0, rtol=0)
