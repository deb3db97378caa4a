import io
import os
import runpy

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import HeteroData

from pyg_metapath import load
from pyg_metapath.cli import commands, main
from pyg_metapath.cli.graphs import open_graph
from pyg_metapath.datasets import planted_graph


@pytest.fixture
def command(data, tmp_path, monkeypatch, capsys):
    """Runs in a folder that holds graph.pt. Returns the status and what it printed."""
    monkeypatch.chdir(tmp_path)
    torch.save(data, "graph.pt")

    def call(line):
        try:
            status = main(line.split())
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return call


def test_fit_then_predict(data, command, tmp_path):
    status, out, _ = command("fit graph.pt --out out --max-hops 2")
    assert status == 0
    assert "important      author -writes-> paper -appears_in-> venue" in out
    result, table = (
        load("out/model.safetensors", data),
        pd.read_csv("out/predictions.csv"),
    )
    assert table["class"].tolist() == result.predict().tolist()
    assert np.allclose(table.filter(like="p_"), result.predict_proba(), atol=1e-6)
    assert np.array_equal(np.load("out/embeddings.npy"), result.embed().numpy())
    assert "Which paths matter" in (tmp_path / "out/report.html").read_text("utf-8")

    out = command("predict out/model.safetensors graph.pt --nodes 7 3 7")[1]
    some = pd.read_csv(io.StringIO(out))
    assert np.allclose(some, table.loc[[7, 3, 7]], atol=2e-6)


def test_a_graph_that_was_saved_after_use(data, command):
    data["author"].node_attrs()  # Leaves a cache in the store, as loaders do.
    torch.save(data, "used.pt")
    assert command("paths used.pt") == command("paths graph.pt")
    opened = open_graph("used.pt", None)
    assert opened["author"].is_node_attr("x")


def test_opening_a_graph_leaves_torchs_allowed_types_as_they_were(command):
    with torch.serialization.safe_globals([HeteroData]):
        before = set(torch.serialization.get_safe_globals())
        assert command("paths graph.pt")[0] == 0
        assert set(torch.serialization.get_safe_globals()) == before


def test_multi_label_columns(data, solve, command):
    data["author"].y = (data["author"].x[:, :2] > 0).long()
    solve(data, max_hops=1).save("model")
    assert command("predict model graph.pt --out out.csv")[0] == 0
    table = pd.read_csv("out.csv", index_col="node")
    assert list(table) == ["label_0", "label_1", "p_0", "p_1"]
    assert (table["label_1"] == data["author"].y[:, 1].numpy()).mean() > 0.9


def test_nothing_is_overwritten_unasked(command, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    line = "fit graph.pt --out . --metapath author-paper"
    assert command(line)[::2] == (
        1,
        "pyg-metapath: 'report.html' exists; --overwrite replaces it\n",
    )
    assert sorted(os.listdir()) == ["graph.pt", "report.html"]
    os.chmod("report.html", 0o600)
    assert command(f"{line} --overwrite")[0] == 0
    assert os.stat("report.html").st_mode & 0o777 == 0o600
    os.mkfifo("pipe")
    assert "not a plain file" in command("predict a b --out pipe --overwrite")[2]
    assert command("predict model.safetensors graph.pt --out graph.pt")[0] == 1


def test_paths_lists_the_costs(command):
    lines = command("paths graph.pt --max-hops 2")[1].splitlines()
    assert lines[1].split() == ["4.0", "800", "0.0", "author", "-writes->", "paper"]
    assert lines[-1].startswith("Paths: 8.")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: command"),
        ("fit graph.pt", "required: --out"),
        ("fit missing.pt --out o", "neither a file nor a PyG data set"),
        ("fit graph.pt --out o --target nobody", "Unknown node type 'nobody'"),
        ("fit graph.pt --out o --metapath author-venue", "No relation joins"),
        ("fit graph.pt --out o --device gpu", "'device'"),
        ("fit graph.pt --out graph.pt", "is a file, not a folder"),
        ("paths graph.pt --max-hops 12", "metapaths of up to 12 hops"),
        ("paths .", "Is a directory"),
        ("predict graph.pt graph.pt", "not a pyg_metapath model"),
    ],
)
def test_errors_are_one_line(command, line, message):
    status, out, err = command(line)
    assert status in (1, 2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


class RunsCode:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("extra", [RunsCode(), np.array(["a", None])])
def test_no_code_runs_from_a_graph(data, command, extra):
    data["author"].extra = extra
    torch.save(data, "graph.pt")
    status, _, err = command("paths graph.pt")
    assert (status, os.path.exists("ran")) == (1, False)
    assert "only running code could open" in err


@pytest.mark.parametrize(
    "form", [lambda d: d, HeteroData.to_dict, lambda d: (d.to_dict(), None, HeteroData)]
)
def test_graphs_as_users_save_them(data, form, tmp_path):
    data["author"].name = [f"author {i}" for i in range(200)]
    data["author"].y, data.note = data["author"].y.numpy(), np.float32(1)
    data["venue"].name = np.array(["a"] * 20)
    data["venue"].since = np.arange(20).astype("datetime64[D]")
    data["paper"].x = data["paper"].x.to_sparse()
    torch.save(form(data), tmp_path / "graph.pt")
    opened = open_graph(str(tmp_path / "graph.pt"), tmp_path)
    assert opened.metadata() == data.metadata()
    assert np.array_equal(opened["author"].y, data["author"].y)


def test_a_pyg_data_set_by_name(data, command, tmp_path):
    """PyG finds its files in place, and so downloads nothing."""
    from torch_geometric.datasets import IMDB

    for name in [
        *(f"raw/{n}" for n in IMDB.raw_file_names.fget(None)),
        "processed/data.pt",
    ]:
        (path := tmp_path / "data/IMDB" / name).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.touch()
    IMDB.save([data], str(path))
    assert command("paths IMDB") == command("paths graph.pt")


def test_demo(command, monkeypatch):
    monkeypatch.setattr(commands, "planted_graph", lambda: planted_graph(300))
    assert "The planted path ranks 1 of" in command("demo --out demo")[1]
    assert command("predict demo/model.safetensors demo/graph.pt")[1].count("\n") == 301


def test_the_package_runs_as_the_command(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["pyg_metapath", "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module("pyg_metapath", run_name="__main__")
    assert "predict" in capsys.readouterr().out
