"""Traces one prediction back to paths and instances."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from pyg_metapath.checks import check_int
from pyg_metapath.instance_dict import InstanceDict
from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn import HAHE, GraphMSE, NeighborAttention, SolvedGraphMSE
from pyg_metapath.task import Task
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.problem import Model

_PATHS_SHOWN, _INSTANCES_SHOWN = 5, 3


class PathEffect(NamedTuple):
    r"""What one metapath did for a prediction. Its instances come strongest first.

    Attributes:
        metapath: The path.
        effect: By how much it raised the logit of the explained class; if classes
            exclude each other, beyond the mean of all logits.
        logits: What it added to each logit.
        attention: Its weight; for HAHE, the node's own weight for it.
        instances: The graph's node ids, :obj:`[num_instances, hops + 1]`. For HAHE,
            pairs of the node and a neighbour, or of the node and itself.
        weight: The effect of each instance. For HAHE, the attention to each.
        edge_ids: The edges crossed, :obj:`[num_instances, hops]`; not for HAHE.
        instance_logits: What each instance added; they sum to :attr:`logits`. Not
            for HAHE, whose layers are not sums over neighbours.
    """

    metapath: MetaPath
    effect: float
    logits: Tensor
    attention: float
    instances: Tensor
    weight: Tensor
    edge_ids: Tensor | None
    instance_logits: Tensor | None


@dataclass(frozen=True, eq=False)
class Explanation:
    r"""Why a node got its prediction. Exactly, :attr:`logits` is :attr:`bias` plus
    :attr:`own` plus the logits of all :attr:`paths`.

    Attributes:
        node: The node's id.
        label: The class that is explained.
        probability: That of the class.
        trained_on: Whether it is a training node, whose prediction looks too good.
        own: What the node's own features added.
        own_effect: Their effect on the class.
        paths: The model's paths, the greatest effect first.
    """

    node: int
    label: int
    probability: float
    trained_on: bool
    logits: Tensor
    bias: Tensor
    own: Tensor
    own_effect: float
    paths: list[PathEffect]

    def __repr__(self) -> str:
        root_type = self.paths[0].metapath.node_types[0]
        lines = [
            f"{root_type} {self.node}: probability {self.probability:.2f} of class "
            f"{self.label}"
        ]
        if self.trained_on:
            lines[0] += " (the model was fitted to this node's label)"
        if self.own.any():
            lines.append(f"{self.own_effect:+z7.2f}  its own features")
        strongest = sorted(self.paths, key=lambda path: -abs(path.effect))[
            :_PATHS_SHOWN
        ]
        for path in sorted(strongest, key=lambda path: -path.effect):
            lines.append(f"{path.effect:+z7.2f}  {path.metapath}")
            lines += (f"{'':9}{line}" for line in _describe(path))
        return "\n".join(lines)


def _describe(path: PathEffect) -> list[str]:
    if len(path.instances) == 0:
        return ["no instances"]
    is_attention, types = path.instance_logits is None, path.metapath.node_types
    lines = []
    for nodes, weight in zip(
        path.instances.tolist()[:_INSTANCES_SHOWN], path.weight, strict=False
    ):
        if is_attention:
            lines.append(f"{weight:6.1%}  of the attention on {types[-1]} {nodes[-1]}")
        else:
            steps = " > ".join(map("{} {}".format, types[1:], nodes[1:]))
            lines.append(f"{weight:+z6.2f}  {steps}")
    if rest := len(path.instances) - len(lines):
        lines.append(f"{'':8}and {rest:,} more")
    return lines


def explain(
    model: Model,
    feed: Feed,
    root: Tensor,
    seeds: Sequence[int],
    task: Task,
    label: int | None,
    trained_on: bool,
) -> Explanation:
    """For GraphMSE, the sampler of `feed` must record edge ids."""
    own, *by_path = parts = feed.evaluate(model, root, seeds, model.decompose)[0]
    bias = model.bias.detach().cpu()
    logits = bias + parts.sum(dim=0)
    label = int(logits.argmax()) if label is None else label
    label = check_int("label", label, 0, task.num_classes - 1)

    def effect(added: Tensor) -> Tensor:
        return added[..., label] - (0 if task.multi_label else added.mean(dim=-1))

    if isinstance(model, HAHE):
        traces = _trace_neighbors(model, feed, root, seeds)
    else:
        traces = _trace_instances(model, feed, root, seeds, effect)
    shares = feed.evaluate(model, root, seeds, model.path_attention)[0].tolist()
    paths = [
        PathEffect(path, float(effect(total)), total, share, *trace)
        for path, total, share, trace in zip(
            model.metapaths, by_path, shares, traces, strict=True
        )
    ]
    paths.sort(key=lambda path: -path.effect)
    probability = float(task.probabilities(logits[None])[0, label])
    return Explanation(
        int(root),
        label,
        probability,
        trained_on,
        logits,
        bias,
        own,
        float(effect(own)),
        paths,
    )


class _Rows(NamedTuple):
    """The ids that tell instances apart, and a value for each."""

    ids: Tensor
    value: Tensor


_Trace = tuple[Tensor, Tensor, Tensor | None, Tensor | None]  # Ends a `PathEffect`.


def _trace_neighbors(
    model: HAHE, feed: Feed, root: Tensor, seeds: Sequence[int]
) -> Iterator[_Trace]:
    (samples,) = feed.outputs(model, root, seeds, model.neighbor_attention)
    for path in model.metapaths:
        pairs, weight = _merge([_neighbor_rows(sample[path]) for sample in samples])
        weight, order = weight.sort(descending=True, stable=True)
        yield pairs[order], weight, None, None


def _trace_instances(
    model: GraphMSE | SolvedGraphMSE,
    feed: Feed,
    root: Tensor,
    seeds: Sequence[int],
    effect: Callable[[Tensor], Tensor],
) -> Iterator[_Trace]:
    def rows(x_dict: Mapping[str, Tensor], found: InstanceDict) -> list[_Rows]:
        added = zip(model.metapaths, model.instance_logits(x_dict, found), strict=True)
        return [_instance_rows(found[path], logits) for path, logits in added]

    (samples,) = feed.outputs(model, root, seeds, rows)
    for i, path in enumerate(model.metapaths):
        ids, logits = _merge([sample[i] for sample in samples])
        weight, order = effect(logits).sort(descending=True, stable=True)
        nodes, edges = ids[order].tensor_split([len(path) + 1], dim=1)
        yield nodes, weight, edges, logits[order]


def _neighbor_rows(attention: NeighborAttention) -> _Rows:
    (index,), (weight,) = attention
    pairs = torch.stack([index[:1].expand_as(index), index], dim=1)
    return _Rows(pairs[index >= 0], weight[index >= 0])


def _instance_rows(found: Instances, added: Tensor) -> _Rows:
    assert found.packed_edge_id is not None
    nodes = [found.graph_ids(column, i) for i, column in enumerate(found.packed.T)]
    return _Rows(torch.column_stack([*nodes, found.packed_edge_id]), added)


def _merge(samples: list[_Rows]) -> _Rows:
    """Takes the mean over samples. One that lacks an instance counts as zero."""
    ids, value = (torch.cat(parts).cpu() for parts in zip(*samples, strict=True))
    distinct, place = ids.unique(dim=0, return_inverse=True)
    return _Rows(distinct, scatter(value, place, dim_size=len(distinct)) / len(samples))
