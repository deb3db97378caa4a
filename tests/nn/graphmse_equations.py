"""Eqs. 4-12 of the GraphMSE paper, written out literally, one instance at a time.

It takes the parameters of a model and none of its code.
"""

import torch
import torch.nn.functional as F


def set_embedding(layers, x_dict, path, rows, aggr, intermediate):
    *hidden, (last_weight, last_bias) = layers
    total = torch.zeros_like(last_bias)
    for row in rows:
        features = [
            x_dict[t][node] for t, node in zip(path.node_types, row, strict=True)
        ]
        h = torch.cat(features[1:] if intermediate else features[-1:])  # Eq. 4
        for weight, bias in hidden:
            h = torch.sigmoid(weight @ h + bias)
        total = total + last_weight @ h + last_bias  # Eqs. 5 and 6
    count = max(len(rows), 1)
    return total / {"sum": 1, "mean": count, "sqrt": count**0.5}[aggr]


def discriminator_loss(model, i, h_paths, intermediate, other_blocks):
    """Eq. 7 for one root. `other_blocks(i)` lists the j that it averages over."""
    layer, terms = model.alignment.discriminators, []

    def cross_entropy(block, y):
        d = torch.sigmoid(layer.weight[i] @ block + layer.bias[i])
        return -torch.log(d if y else 1 - d)

    for path, h in zip(model.metapaths, h_paths, strict=True):
        blocks = h.chunk(len(model.node_types))
        y = model.node_types[i] in path.node_types[1 if intermediate else -1 :]
        wrong = [cross_entropy(blocks[j], False) for j in other_blocks(i)]
        terms.append(cross_entropy(blocks[i], y) + sum(wrong) / len(wrong))
    return sum(terms) / len(terms)


def graphmse(model, x_dict, found, roots, y, other_blocks, alpha, aggr, intermediate):
    """Returns the logits, the loss and the weights. `alpha` replaces Eq. 9 if given."""
    conv = model.conv
    h_root = [conv.lin_root.weight @ x_dict[conv.root_type][v] for v in roots]
    h_paths = [
        [
            set_embedding(
                layers,
                x_dict,
                path,
                [row for row in found[path].index[v].tolist() if row[0] >= 0],
                aggr,
                intermediate,
            )
            for path, layers in zip(
                model.metapaths, conv.encoders.layers(), strict=True
            )
        ]
        for v in range(len(roots))
    ]

    if alpha is None:
        a, w2, alpha = conv.selection.att.weight[0], conv.selection.lin.weight, 0
        for h_v, h_p in zip(h_root, h_paths, strict=True):
            e = [
                F.leaky_relu(a @ (w2 @ torch.cat([h_v, h]).tanh())) for h in h_p
            ]  # Eq. 11
            alpha_v = torch.stack(e).neg().exp()
            alpha = alpha + alpha_v / alpha_v.sum() / len(roots)  # Eqs. 10 and 9

    logits, loss, num_types = [], 0, len(model.node_types)
    for h_v, h_p, y_v in zip(h_root, h_paths, y, strict=True):
        h_v = h_v + sum(
            weight * h for weight, h in zip(alpha, h_p, strict=True)
        )  # Eq. 8
        logits.append(model.classifier.weight @ h_v + model.classifier.bias)
        alignment = sum(
            discriminator_loss(model, i, h_p, intermediate, other_blocks)
            for i in range(num_types)
        )
        loss = loss - logits[-1].softmax(0)[y_v].log() + alignment / num_types  # Eq. 12
    return torch.stack(logits), loss / len(roots), alpha
