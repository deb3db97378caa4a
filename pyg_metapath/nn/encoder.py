"""GraphMSE's SUM-MLP for all metapaths (Eqs. 4-6), without the concatenation."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module, Parameter, ParameterList, ReLU, Sigmoid
from torch.utils.checkpoint import checkpoint

from pyg_metapath.nn.dropout import dropout
from pyg_metapath.nn.precision import widen
from pyg_metapath.nn.projection import PathProjection, is_cheap_for_all, project_all
from pyg_metapath.nn.slots import Slot, Slots, Stacked
from pyg_metapath.ops.activated_sum import activated_sum
from pyg_metapath.ops.backend import can_fuse
from pyg_metapath.ops.sparse_product import product, sparse_if_faster, sum_bags

_MAX_SUMS = 2**26  # The most values that a linear encoder sums in one call.
# A larger table of projections is not kept for the backward pass. That takes about as
# long as faulting in its pages would, and only one path's table exists at a time.
_MAX_KEPT = 2**20
_recomputing = partial(checkpoint, use_reentrant=False, preserve_rng_state=False)


class Encoders(Module):
    r"""For each path, an MLP over concatenated node features, cut where the sum can go.

    A first layer is a sum of one projection for each position, and a last layer
    commutes with the sum over instances. Only what lies between is computed for each
    instance, and a linear encoder has nothing there. The weights of all paths are
    stacked, so that the number of operations does not grow with theirs.

    Args:
        types: For each path, the types of the trailing nodes that it encodes.
        in_channels: The width of each type's features.
        widths: That of each hidden layer, and then of the output.
        act: The activation after each hidden layer.
        dropout: Applied to the sum that enters the last layer.
        count_exponent: The sum is multiplied by this power of the instance count.
        count_weight: Whether to add a learned vector times log(1 + count).

    Attributes:
        first: For each type, the first layer: :obj:`[num_slots, in, out]`.
        later: Each other layer, of shape :obj:`[num_paths, in, out]`.
        biases: Those of every layer, of shape :obj:`[num_paths, out]`.
    """

    def __init__(
        self,
        types: Sequence[Sequence[str]],
        in_channels: Mapping[str, int],
        widths: Sequence[int],
        act: Callable[[Tensor], Tensor],
        dropout: float,
        count_exponent: float,
        count_weight: bool,
    ) -> None:
        super().__init__()
        self.slots, num_paths = Slots(types), len(types)
        self.is_linear = len(widths) == 1
        self.act, self.dropout, self.count_exponent = act, dropout, count_exponent
        self.first = ParameterList(
            torch.empty(len(slots), in_channels[t], widths[0])
            for t, slots in self.slots.by_type.items()
        )
        self.later = ParameterList(torch.empty(num_paths, *p) for p in pairwise(widths))
        self.biases = ParameterList(torch.empty(num_paths, width) for width in widths)
        self.count_weight = (
            Parameter(torch.empty(num_paths, widths[-1])) if count_weight else None
        )
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        r"""Gives each layer of each path the values of a new :class:`Linear`."""
        for layers in self._parts():
            for weights, bias in layers:
                sizes = [len(weight) for weight in weights]
                new = Linear(sum(sizes), len(bias))
                for weight, part in zip(
                    weights, new.weight.T.split(sizes), strict=True
                ):
                    weight.copy_(part)
                bias.copy_(new.bias)
        if self.count_weight is not None:
            self.count_weight.zero_()

    def layers(self) -> list[list[tuple[Tensor, Tensor]]]:
        r"""Returns each path's MLP, as the :obj:`weight` and :obj:`bias` that each of
        its layers would have as a :class:`Linear`."""
        return [[(torch.cat(w).T, bias) for w, bias in own] for own in self._parts()]

    @torch.no_grad()
    def keep(self, paths: Sequence[int], factor: Tensor) -> None:
        r"""Drops the other paths, and multiplies the output by :obj:`factor`."""
        old, kept = self.slots, list(paths)
        self.slots = Slots([old.types[p] for p in kept]).to(old.path.device)
        first = dict(zip(old.by_type, self.first, strict=True))
        self.first = ParameterList(
            first[t][
                [old.by_type[t].index(s._replace(path=kept[s.path])) for s in slots]
            ]
            for t, slots in self.slots.by_type.items()
        )
        self.later = ParameterList(weight[kept] for weight in self.later)
        self.biases = ParameterList(bias[kept] for bias in self.biases)
        if self.count_weight is not None:
            self.count_weight = Parameter(self.count_weight[kept] * factor)
        for last in (
            *(self.first if self.is_linear else [self.later[-1]]),
            self.biases[-1],
        ):
            last.mul_(factor)

    @property
    def can_fuse(self) -> bool:
        r"""Whether :meth:`encode_sums` applies."""
        is_known = len(self.later) == 1 and type(self.act) in (ReLU, Sigmoid)
        return self.is_linear or (is_known and can_fuse(self.biases[0]))

    def encode_each(self, xs: Sequence[Tensor], stacked: Stacked) -> list[Tensor]:
        r"""Returns, for each path, one row for each instance; :meth:`finish` takes
        their sums. :obj:`xs` has the features of each type in :obj:`slots.by_type`."""
        out = []
        for path, (projection, weights) in enumerate(self._each_path(xs, stacked)):
            table, rows = projection.table(weights), projection.gather.rows
            parts = [table.index_select(0, r) for r in rows.tensor_split(len(weights))]
            each = sum(parts[1:], parts[0])
            out.append(each if self.is_linear else self._hidden(each, path))
        return out

    def encode_sums(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        r"""Sums :meth:`encode_each` to :obj:`[num_paths, num_roots, channels]`, without
        building it."""
        if self.is_linear:
            return self._encode_linearly(xs, stacked)
        first, is_sigmoid = [*self.first], type(self.act) is Sigmoid
        if is_cheap_for_all(xs, first):
            table, gather = project_all(xs, first, self.slots, stacked)
            return activated_sum(widen(table), self.biases[0], *gather, is_sigmoid)

        def encode(
            projection: PathProjection, bias: Tensor, *weights: Tensor
        ) -> Tensor:
            table = widen(projection.table(weights))
            return activated_sum(table, bias, *projection.gather, is_sigmoid)

        sums, biases = [], self.biases[0].split(1)
        for (own, weights), bias in zip(
            self._each_path(xs, stacked), biases, strict=True
        ):
            is_large = sum(map(len, own.nodes)) * bias.numel() > _MAX_KEPT
            run = (
                _recomputing if is_large and torch.is_grad_enabled() else operator.call
            )
            sums.append(run(encode, own, bias, *weights))
        return torch.cat(sums)

    def encode_padded(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        r"""Returns the same sums from :attr:`Instances.index`, with no shape that
        depends on its contents, as :func:`torch.compile` needs."""
        xs = [F.pad(x, (0, 0, 1, 0)) for x in xs]  # So that -1 reads zeros.
        index, by_type = [own.index + 1 for own in stacked.found], self.slots.by_type
        nodes = [[index[p][:, :, i] for p, i in slots] for slots in by_type.values()]
        if self.is_linear:
            sums = [
                torch.stack([x[node].sum(dim=1) for node in own])
                for x, own in zip(xs, nodes, strict=True)
            ]
            products = (
                self._drop(s) @ w for s, w in zip(sums, self.first, strict=True)
            )
            return self._add_slots(
                [*zip(self.slots.paths_by_type(), products, strict=True)]
            )
        parts = [
            (x @ weights[i])[node]
            for x, weights, own in zip(xs, self.first, nodes, strict=True)
            for i, node in enumerate(own)
        ]
        sums = []
        for path, own in enumerate(self.slots.by_path(parts)):
            each = self._hidden(sum(own[1:], own[0]), path)
            sums.append((each * (index[path][:, :, :1] > 0)).sum(dim=1))
        return torch.stack(sums)

    def finish(
        self, total: Tensor, count: Tensor, paths: slice = slice(None)
    ) -> Tensor:
        r"""Completes Eq. 6 from the sums over :obj:`count` instances, of shape
        :obj:`[num_paths, num_roots]`, for all :obj:`paths` or some."""
        bias = self.biases[-1][paths].unsqueeze(1)
        if not self.is_linear:
            total = self._drop(total.to(bias.dtype)) @ self.later[-1][paths]
        count = count.unsqueeze(2).to(bias.dtype)
        out = torch.addcmul(total.to(bias.dtype), count, bias)
        if self.count_exponent != 0:
            out = out * count.clamp(min=1).pow(self.count_exponent)
        if self.count_weight is not None:
            out = torch.addcmul(
                out, count.log1p(), self.count_weight[paths].unsqueeze(1)
            )
        return out

    def _encode_linearly(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        """Sums the features first, and multiplies once for each slot and root."""
        num_roots, parts = stacked.count.size(1), []
        for x, weights, slots, paths in self._by_type(xs):
            rows, width = sparse_if_faster(x), x.size(1)
            step = max(1, _MAX_SUMS // max(1, num_roots * width))
            groups = weights.split(step) if step < len(slots) else [weights]
            for i, (weight, path) in enumerate(
                zip(groups, paths.split(step), strict=True)
            ):
                nodes = torch.cat(stacked.nodes(slots[i * step : (i + 1) * step]))
                ptr = F.pad(stacked.count[path].flatten().cumsum(0), (1, 0))
                if isinstance(rows, Tensor):
                    sums = F.embedding_bag(
                        nodes, rows, ptr, mode="sum", include_last_offset=True
                    )
                    out = self._drop(sums).view(len(path), num_roots, width) @ weight
                else:
                    words = sum_bags(rows, width, nodes, ptr, num_roots)
                    words = words._replace(value=self._drop(words.value))
                    out = product(words, weight.flatten(0, 1)).unflatten(
                        0, (len(path), num_roots)
                    )
                parts.append((path, out))
        return self._add_slots(parts)

    def _add_slots(self, parts: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """Takes the paths of some slots, and what those add to each root."""
        total = widen(
            parts[0][1].new_zeros(len(self.slots.types), *parts[0][1].shape[1:])
        )
        for paths, out in parts:
            total.index_add_(0, paths, out.to(total.dtype))
        return total

    def _each_path(
        self, xs: Sequence[Tensor], stacked: Stacked
    ) -> Iterator[tuple[PathProjection, list[Tensor]]]:
        inputs = dict(zip(self.slots.by_type, map(sparse_if_faster, xs), strict=True))
        for types, found, weights in zip(
            self.slots.types, stacked.found, self._first_by_path(), strict=True
        ):
            own = [inputs[t] for t in types]
            yield PathProjection.of(own, found.packed, found.ptr), weights

    def _first_by_path(self) -> list[list[Tensor]]:
        return self.slots.by_path([part for w in self.first for part in w.unbind()])

    def _hidden(self, projected: Tensor, path: int) -> Tensor:
        each = self.act(projected + self.biases[0][path])
        for i in range(len(self.later) - 1):
            each = self.act(each @ self.later[i][path] + self.biases[i + 1][path])
        return each

    def _by_type(
        self, xs: Sequence[Tensor]
    ) -> Iterator[tuple[Tensor, Tensor, list[Slot], Tensor]]:
        slots = self.slots
        return zip(
            xs, self.first, slots.by_type.values(), slots.paths_by_type(), strict=True
        )

    def _parts(self) -> Iterator[list[tuple[list[Tensor], Tensor]]]:
        for path, first in enumerate(self._first_by_path()):
            weights = [first, *([weight[path]] for weight in self.later)]
            yield [*zip(weights, (bias[path] for bias in self.biases), strict=True)]

    def _drop(self, total: Tensor) -> Tensor:
        return dropout(total, self.dropout, self.training)
