"""Finds a layer's inputs, or says what is wrong with them."""

from collections.abc import Mapping

from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath


def instances_of(instances: Mapping[MetaPath, Instances], path: MetaPath) -> Instances:
    if path not in instances:
        raise KeyError(f"'instances' lacks '{path}', which the layer uses")
    return instances[path]


def features_of(
    x_dict: Mapping[str, Tensor], node_type: str, num_nodes: int, channels: int
) -> Tensor:
    if node_type not in x_dict:
        raise KeyError(
            f"'x_dict' has no features for '{node_type}'; a model's 'from_data' "
            f"provides for types that have none"
        )
    x = x_dict[node_type]
    if x.shape != (num_nodes, channels):
        raise ValueError(
            f"The features of '{node_type}' must have shape {[num_nodes, channels]} "
            f"(got {list(x.shape)}); a batch's instances go with the batch's "
            f"features, and a sampler's with the whole graph's"
        )
    return x
