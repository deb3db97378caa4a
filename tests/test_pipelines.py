"""The parts together, where other libraries are known to break."""

import torch
from torch.testing import assert_close

from benchmarks.memory import LiveTensors
from pyg_metapath import MetaPathLoader, MetaPathSampler
from pyg_metapath.nn import HAHE, GraphMSE, GraphMSEConv
from tests.graphs import AB, make_graph, random_multigraph


def test_two_layers_on_a_batch_equal_two_on_the_whole_graph():
    data = random_multigraph(0, 40, 60, widths={"a": 3, "b": 4})
    inner = {
        t: MetaPathSampler(data, path, -1)
        for t, path in {"a": "a-b-a", "b": "b-a"}.items()
    }
    first = {
        t: GraphMSEConv({"a": 3, "b": 4}, 5, s.metapaths).eval()
        for t, s in inner.items()
    }
    second = GraphMSEConv(5, 2, inner["a"].metapaths, 6).eval()

    def hidden(nodes):
        return {
            t: first[t](data.x_dict, inner[t].sample(nodes[t])).relu() for t in inner
        }

    everyone = {t: torch.arange(data[t].num_nodes) for t in inner}
    whole = second(hidden(everyone), inner["a"].sample(everyone["a"]))
    loader = MetaPathLoader(data, "a-b-a", -1, batch_size=7)
    parts = [second(hidden(batch.n_id_dict), batch.instances) for batch in loader]
    assert_close(torch.cat(parts), whole)


def test_neither_model_builds_anything_square_on_a_million_nodes():
    size = 10**6
    data = make_graph({"a": size, "b": 10}, {})
    data[AB].edge_index = torch.stack([torch.arange(size), torch.arange(size) % 10])
    models = {
        False: GraphMSE.from_data(data, ["a-b-a"], 2, embedding_channels=4),
        True: HAHE.from_data(
            data, ["a-b-a"], 2, hidden_channels=4, structure="middles"
        ),
    }
    for distinct_ends, model in models.items():
        loader = MetaPathLoader(
            data, "a-b-a", batch_size=64, distinct_ends=distinct_ends
        )
        batch = next(iter(loader))
        with LiveTensors() as live:
            model.loss(batch.x_dict, batch.instances, torch.arange(64) % 2).backward()
        assert 0 < live.peak < 100 * size
