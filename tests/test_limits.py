"""Past a limit comes a clear refusal, and a failed save loses nothing."""

import signal

import pytest
import torch
from scipy.sparse import csr_array

from pyg_metapath import load
from tests.graphs import set_masks
from tests.subprocesses import run, run_python


@pytest.mark.process
def test_each_limit_is_refused_under_a_cap_on_memory_and_cpu_time():
    table = run("-m", "benchmarks.limits", "refusals")
    for cause in [
        r"at most 256 hops",
        r"'max_hops' must be in [1, 32]",
        r"raise 'max_paths' (100,000)",
        r"the 2,000 that gradient descent trains",
        r"must be in [0, 2147483647]",
        r"more than 'max_bytes' (4,294,967,296)",
    ]:
        assert cause in table
    assert "bad_alloc" not in table


@pytest.mark.process
def test_a_full_disk_or_a_kill_leaves_the_earlier_file(tmp_path):
    """Past a limit on the size of files, a write fails, or kills the process."""
    output = run_python(
        f"""
        import os, resource, signal
        from pathlib import Path
        import torch
        from pyg_metapath import GraphIndex, fit
        from pyg_metapath.datasets import planted_graph
        from pyg_metapath.files import save_object

        torch.set_num_threads(1)
        data, path = planted_graph(100)
        result = fit(data, "author", metapaths=[path], device="cpu", progress=False)
        state = {{"weights": torch.ones(9999)}}
        saves = GraphIndex(data).save, result.save, result.report
        for number, save in enumerate([*saves, lambda f: save_object(state, f)]):
            save(file := Path({str(tmp_path)!r}, str(number), "file"))
            before = file.read_bytes()
            for action in (signal.SIG_IGN, signal.SIG_DFL):
                if os.fork() == 0:
                    signal.signal(signal.SIGXFSZ, action)
                    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)
                    try:
                        save(file)
                    except OSError:
                        os._exit(len(os.listdir(file.parent)))
                    finally:
                        os._exit(99)
                status = os.waitstatus_to_exitcode(os.wait()[1])
                print(status, file.read_bytes() == before)
        """,
        tmp_path,
    )
    assert output.splitlines() == ["1 True", f"{-signal.SIGXFSZ} True"] * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y.double() * 1e30, "number the classes from 0"),
        (lambda y: y.float().where(y > 0, torch.inf), "whole numbers"),
        (lambda y: y.to(torch.complex64), "must hold real numbers"),
        (lambda y: y.numpy().astype(str), "must hold real numbers"),
        (lambda y: y.view(-1, 1, 1), "must have shape"),
        (lambda y: torch.tensor([[0, 1, 1]]).expand(len(y), 3), "the same labels"),
    ],
)
def test_unusable_labels(data, solve, change, message):
    data["author"].y = change(data["author"].y)
    with pytest.raises((TypeError, ValueError), match=message):
        solve(data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.where(x < 2, torch.nan), "NaN or infinity"),
        (lambda x: x.where(x < 2, torch.nan).relu().to_sparse(), "NaN or infinity"),
        (lambda x: x.double() * 1e200, "beyond the range of float32"),
        (lambda x: x.to(torch.complex64), "complex"),
    ],
)
def test_unusable_features(data, fit_any, change, message, tmp_path):
    (result := fit_any(data, max_hops=2)).save(tmp_path / "model")
    data["author"].x = change(data["author"].x)
    for use in (
        lambda: fit_any(data),
        lambda: result.predict(data=data),
        lambda: load(tmp_path / "model", data),
    ):
        with pytest.raises(ValueError, match=rf"data\['author'\].x .*{message}"):
            use()


def test_empty_masks(data, quick_fit):
    set_masks(data["author"], train=range(100), val=[], test=[])
    result = quick_fit(data)
    assert [*map(len, result.split)] == [90, 10, 0]
    assert [*result.scores] == ["val"]
    set_masks(data["author"], train=[], val=range(9))
    with pytest.raises(ValueError, match="No labelled 'author' node is left to train"):
        quick_fit(data)


def test_a_mask_of_integers_and_a_graph_are_not_taken_for_ids(data, solve):
    result = solve(data, max_hops=1)
    with pytest.raises(TypeError, match=r"use '.bool\(\)'"):
        result.predict(torch.arange(200) % 2)
    with pytest.raises(TypeError, match="a graph is passed as 'data'"):
        result.predict(data)


def test_reversed_arrays_and_ogb_s_name_for_validation(data, solve):
    store = data["author"]
    store.x, store.y = store.x.numpy()[::-1], store.y.numpy()[::-1]
    store.valid_mask = (torch.arange(200) < 30).numpy()[::-1]
    store.time = torch.arange(200).numpy()[::-1]
    result = solve(data, max_hops=1, time_attr="time")
    assert result.split.val.tolist() == [*range(170, 200)]
    assert result.split.train.tolist() == [*range(170)]


def test_scipy_features_are_as_good_as_dense_ones(data, fit_any):
    dense = fit_any(data, max_hops=2).predict_proba()
    data["author"].x = csr_array(data["author"].x.numpy())
    torch.testing.assert_close(fit_any(data, max_hops=2).predict_proba(), dense)
