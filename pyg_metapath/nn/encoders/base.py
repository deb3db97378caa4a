"""What all encoders share: their stacked weights, and the end of Eq. 6."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module, Parameter, ParameterList
from torch_geometric.nn.inits import reset

from pyg_metapath.nn.dropout import dropout
from pyg_metapath.nn.encoders.projection import PathProjection
from pyg_metapath.nn.encoders.slots import Slot, Slots, Stacked
from pyg_metapath.ops.sparse_product import sparse_if_faster


class Encoders(Module, ABC):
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
        can_fuse: Whether :meth:`encode_sums` applies.
    """

    can_fuse: bool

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
        reset(self.act)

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
            _select(
                first[t], [old.by_type[t].index(Slot(kept[p], i)) for p, i in slots]
            )
            for t, slots in self.slots.by_type.items()
        )
        self.later = ParameterList(_select(weight, kept) for weight in self.later)
        self.biases = ParameterList(_select(bias, kept) for bias in self.biases)
        if self.count_weight is not None:
            self.count_weight = _select(self.count_weight, kept)
            self.count_weight.mul_(factor)
        last = [self.later[-1]] if self.later else self.first
        for parameter in (*last, self.biases[-1]):
            parameter.mul_(factor)

    def encode_each(self, xs: Sequence[Tensor], stacked: Stacked) -> list[Tensor]:
        r"""Returns, for each path, one row for each instance; :meth:`finish` takes
        their sums. :obj:`xs` has the features of each type in :obj:`slots.by_type`."""
        out = []
        for projection, weights in self._each_path(xs, stacked):
            table, rows = projection.table(weights), projection.gather.rows
            parts = [table.index_select(0, r) for r in rows.tensor_split(len(weights))]
            out.append(sum(parts[1:], parts[0]))
        return out

    @abstractmethod
    def encode_sums(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        r"""Sums :meth:`encode_each` to :obj:`[num_paths, num_roots, channels]`, without
        building it."""

    @abstractmethod
    def encode_padded(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        r"""Returns the same sums from :attr:`Instances.index`, with no shape that
        depends on its contents, as :func:`torch.compile` needs."""

    def finish(self, total: Tensor, count: Tensor, path: int | None = None) -> Tensor:
        r"""Completes Eq. 6 from the sums over :obj:`count` instances, of shape
        :obj:`[num_paths, num_roots]`, for all paths or for one."""
        bias = of_path(self.biases[-1], path).unsqueeze(1)
        count = count.unsqueeze(2).to(bias.dtype)
        out = torch.addcmul(total.to(bias.dtype), count, bias)
        if self.count_exponent != 0:
            out = out * count.clamp(min=1).pow(self.count_exponent)
        if self.count_weight is not None:
            out = torch.addcmul(
                out, count.log1p(), of_path(self.count_weight, path).unsqueeze(1)
            )
        return out

    def _padded(
        self, xs: Sequence[Tensor], stacked: Stacked
    ) -> list[tuple[Tensor, Tensor, list[Tensor]]]:
        """Lists each type's features, weights and nodes, where padding reads zeros."""
        index, by_type = [own.index + 1 for own in stacked.found], self.slots.by_type
        return [
            (F.pad(x, (0, 0, 1, 0)), weights, [index[p][:, :, i] for p, i in slots])
            for x, weights, slots in zip(xs, self.first, by_type.values(), strict=True)
        ]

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

    def _parts(self) -> Iterator[list[tuple[list[Tensor], Tensor]]]:
        for path, first in enumerate(self._first_by_path()):
            weights = [first, *([weight[path]] for weight in self.later)]
            yield [*zip(weights, (bias[path] for bias in self.biases), strict=True)]

    def _drop(self, total: Tensor) -> Tensor:
        return dropout(total, self.dropout, self.training)


def of_path(stacked: Tensor, path: int | None) -> Tensor:
    """A slice of all paths would cost the backward pass a copy."""
    return stacked if path is None else stacked[path : path + 1]


def _select(stacked: Tensor, places: list[int]) -> Parameter:
    return Parameter(stacked[places], stacked.requires_grad)
