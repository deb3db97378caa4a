"""GraphMSE's layer as the paper writes it: concatenate, encode, and scatter-add."""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import Linear, Module, ModuleList, Sequential

from pyg_metapath import Instances, MetaPath
from pyg_metapath.nn import GraphMSEConv


class TextbookConv(Module):
    """Takes the weights of a layer with the paper's options, and gives its results."""

    def __init__(self, conv: GraphMSEConv) -> None:
        super().__init__()
        assert conv.lin_root is not None
        self.metapaths, self.root_type = conv.metapaths, conv.root_type
        self.lin_root, self.selection = copy.deepcopy((conv.lin_root, conv.selection))
        self.encoders = ModuleList()
        for layers in conv.encoders.layers():
            modules = []
            for weight, bias in layers:
                layer = Linear(weight.size(1), weight.size(0), device=weight.device)
                layer.load_state_dict({"weight": weight, "bias": bias})
                modules += [layer, conv.encoders.act]
            self.encoders.append(Sequential(*modules[:-1]))  # type: ignore[call-overload]

    def forward(
        self,
        x_dict: Mapping[str, Tensor],
        instances: Mapping[MetaPath, Instances],
        return_paths: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        sums = []
        for path, encoder in zip(self.metapaths, self.encoders, strict=True):
            found = instances[path]
            columns = zip(path.node_types[1:], found.packed.unbind(1)[1:], strict=True)
            each = encoder(
                torch.cat([x_dict[t].index_select(0, i) for t, i in columns], 1)
            )
            total = each.new_zeros(found.num_roots, each.size(1))
            sums.append(total.index_add_(0, found.batch, each))
        paths = torch.stack(sums, dim=1)
        root = self.lin_root(x_dict[self.root_type].index_select(0, found.roots))
        out = root + (self.selection(root, paths).unsqueeze(1) * paths).sum(dim=1)
        return (out, paths) if return_paths else out
