"""Mini-batches of links with the metapath instances of both of their ends."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.sampler import NegativeSampling

from pyg_metapath import graph
from pyg_metapath.arrays import NodeIds, as_tensor, as_times, check_range
from pyg_metapath.checks import check_choice
from pyg_metapath.edges import from_edge_index
from pyg_metapath.graph import EdgeType
from pyg_metapath.index import GraphIndex
from pyg_metapath.loader.base import (
    Loader,
    Transform,
    read_input_id,
    rebuilt_from,
    take_sampler_options,
)
from pyg_metapath.loader.link_batcher import LinkBatcher
from pyg_metapath.loader.negatives import NodePool
from pyg_metapath.loader.sources import read_attributes
from pyg_metapath.metapath import MetaPath, MetaPathLike, list_metapaths
from pyg_metapath.sampler import MetaPathSampler
from pyg_metapath.sampler.exclusion import Scope
from pyg_metapath.sampler.prefix_tree import NumNeighbors
from pyg_metapath.stores import Graph, read_structure
from pyg_metapath.threads import fork_safe

InputLinks = EdgeType | tuple[EdgeType, Tensor | None] | None


class LinkMetaPathLoader(Loader):
    r"""Yields batches of links to predict, with instances from both ends.

    Root :obj:`i` of :obj:`batch.src_instances` and of :obj:`batch.dst_instances` are
    the ends of link :obj:`i`, so a model gives one row for each link from either.
    The links' store has :obj:`edge_label_index`, :obj:`edge_label`,
    :obj:`edge_label_time` and :obj:`input_id`, as with PyG's link loaders.

    Args:
        data: The graph, or a :obj:`(FeatureStore, GraphStore)` pair.
        metapaths: Paths from the links' source type, and from their target type.
        num_neighbors: As for :class:`MetaPathSampler`.
        edge_label_index: The links: an edge type, for all of its edges, or a pair of
            an edge type and an index.
        edge_label: A label for each link. With binary negatives, labels that start
            at 0 are raised by one, as in PyG, so that 0 means negative.
        batch_size: The number of given links in a batch.
        shuffle: Whether to visit the links in a new order each epoch.
        edge_label_time: The time of each link, if there is a :obj:`time_attr`.
            Defaults to that attribute of the edges, if those are the links.
        neg_sampling: A :class:`~torch_geometric.sampler.NegativeSampling`, or what
            casts to one, such as :obj:`"binary"` or :obj:`("triplet", 5)`.
        neg_sampling_ratio: Short for binary negatives of this amount.
        exclude: :obj:`"pair"` keeps the instances of a link from crossing that link,
            and :obj:`"batch"` from crossing any in the batch. :obj:`None` lets them,
            which leaks any link that is in the graph.
        sample_seed: As for :class:`MetaPathLoader`. Without :obj:`shuffle`, it fixes
            the negatives too.
        input_id: Likewise.
        transform: Likewise.
        shard: Likewise.
        **kwargs: Likewise.

    Attributes:
        src_metapaths: The paths of :obj:`src_instances`.
        dst_metapaths: The paths of :obj:`dst_instances`.
    """

    @fork_safe()
    def __init__(
        self,
        data: Graph,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        num_neighbors: NumNeighbors | None = None,
        edge_label_index: InputLinks = None,
        edge_label: Tensor | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        edge_label_time: NodeIds | None = None,
        input_id: NodeIds | None = None,
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        exclude: Scope | None = "pair",
        sample_seed: int | None = None,
        transform: Transform | None = None,
        shard: bool = False,
        **kwargs: Any,
    ) -> None:
        if (batcher := rebuilt_from(kwargs)) is None:
            check_choice("exclude", exclude, ("pair", "batch", None))
            options = take_sampler_options(kwargs, num_neighbors)
            time_attr = options.get("time_attr")
            whole = read_structure(data, [time_attr, options.get("weight_attr")])
            edge_type, links, time = _read_links(
                whole, edge_label_index, edge_label_time, time_attr
            )
            samplers = _make_samplers(whole, metapaths, edge_type, options)
            if exclude is not None:  # A misspelt type would hide nothing.
                graph.stored_type(whole, edge_type)
            if neg_sampling_ratio:
                neg_sampling = "binary", neg_sampling_ratio
            negatives = NegativeSampling.cast(neg_sampling)
            batcher = LinkBatcher(
                samplers=samplers,
                attributes=read_attributes(
                    data, samplers[0].num_nodes | samplers[1].num_nodes
                ),
                input_id=read_input_id(input_id, torch.arange(links.size(1))),
                transform=transform,
                sample_seed=sample_seed,
                edge_type=edge_type,
                links=links,
                label=_read_labels(edge_label, links.size(1), negatives),
                time=time,
                negatives=negatives,
                pools=[
                    NodePool(whole, end, getattr(negatives, name), time_attr)
                    for end, name in zip(
                        edge_type[::2], ("src_weight", "dst_weight"), strict=True
                    )
                    if negatives is not None
                ],
                exclude=exclude,
            )
        self.data = data
        self.src_metapaths, self.dst_metapaths = (s.metapaths for s in batcher.samplers)
        self.metapaths = tuple(dict.fromkeys(self.src_metapaths + self.dst_metapaths))
        super().__init__(batcher, batch_size, shuffle, shard, **kwargs)


def _read_links(
    data: HeteroData, given: Any, time: Any, time_attr: str | None
) -> tuple[EdgeType, Tensor, Tensor | None]:
    match given:
        case [[str(), *_] as hop, index] if not isinstance(hop, str):
            pass
        case [str(), *_] as hop:
            index = None
        case _:
            raise TypeError(
                "'edge_label_index' must be an edge type, or a pair of an edge type "
                "and an index of shape [2, num_links]"
            )
    if len(hop) != 3:
        hop = MetaPath.parse([hop], data).edge_types[0]
    edge_type: Any = tuple(hop)
    if index is not None:
        edges = from_edge_index("'edge_label_index'", index)
    else:
        edges = graph.read_edges(data, edge_type)
        if time is None:
            time = graph.read_edge_values(data, edge_type, time_attr)
    for ends, node_type in zip(edges, edge_type[::2], strict=True):
        check_range("'edge_label_index'", ends, graph.count_nodes(data, node_type))
    links = torch.from_numpy(np.stack(edges, dtype=np.int64))

    if (time is None) != (time_attr is None):
        raise ValueError("Give both 'time_attr' and 'edge_label_time', or neither")
    if time is not None:
        time = torch.tensor(as_times("'edge_label_time'", time, links.size(1)))
    return edge_type, links, time


def _read_labels(
    label: Any, num_links: int, negatives: NegativeSampling | None
) -> Tensor | None:
    if label is None:
        return None
    label = as_tensor(label).cpu()
    if label.shape[:1] != (num_links,):
        raise ValueError(
            f"'edge_label' needs an entry for each of the {num_links} links (got shape "
            f"{list(label.shape)})"
        )
    if negatives is None:
        return label
    if negatives.is_triplet():
        raise ValueError("Triplet negatives take no 'edge_label'")
    return label + 1 if num_links > 0 and label.min() == 0 else label


def _make_samplers(
    data: HeteroData,
    metapaths: Iterable[MetaPathLike] | MetaPath,
    edge_type: EdgeType,
    options: dict[str, Any],
) -> list[MetaPathSampler]:
    """Returns a sampler for the sources and one for the targets, over one index."""
    given = list_metapaths(metapaths)
    root_types = [MetaPath.parse(path, data).node_types[0] for path in given]
    if set(root_types) != set(edge_type[::2]):
        raise ValueError(
            f"For {edge_type}, some metapaths must start at each of its ends, and "
            f"none elsewhere (they start at {sorted(set(root_types))})"
        )
    if (index := options.pop("index", None)) is None:
        shared = "edge_ids", "weight_attr", "time_attr", "num_threads"
        index = GraphIndex(
            data, given, **{k: options[k] for k in shared if k in options}
        )
    index = GraphIndex.cast(index)  # Once, for both samplers.
    samplers = {
        end: MetaPathSampler(
            data,
            [path for path, root in zip(given, root_types, strict=True) if root == end],
            index=index,
            **options,
        )
        for end in dict.fromkeys(edge_type[::2])
    }
    return [samplers[end] for end in edge_type[::2]]
