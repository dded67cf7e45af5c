"""A training step in PyTorch, with fused Adam, eager or under torch.compile."""

from collections.abc import Callable

import torch
from network import Backend, Network, Weights, Workload
from torch import Tensor
from torch.nn import functional as F


def attention(qkv: Tensor, heads: int, dropout: float, causal: bool) -> Tensor:
    q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in qkv.chunk(3, -1))
    return F.scaled_dot_product_attention(q, k, v, None, dropout, causal).transpose(1, 2).flatten(2)


def backend(take: Callable[..., Tensor]) -> Backend:
    return Backend(
        weight=take,
        linear=lambda x, out, bias: F.linear(x, take(out, x.shape[-1]), take(out) if bias else None),
        layer_norm=lambda x: F.layer_norm(x, x.shape[-1:], take(x.shape[-1]), take(x.shape[-1])),
        activations={
            "relu": F.relu,
            "gelu": F.gelu,
            "silu": F.silu,
            "tanh": F.tanh,
            "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
            "quick_gelu": lambda x: x * (1.702 * x).sigmoid(),
        },
        dropout=F.dropout,
        attention=attention,
        embedding=F.embedding,
        losses={"mse": F.mse_loss, "cross_entropy": lambda y, t: F.cross_entropy(y.flatten(0, -2), t.flatten())},
    )


def training_step(workload: Workload, compiled: bool) -> Callable[[], None]:
    torch.set_flush_denormal(True)
    shape, out = workload["input"], workload["output"]
    x = torch.randint(workload["tokens"], shape) if "tokens" in workload else torch.randn(shape)
    target = torch.randn(out) if workload["loss"] == "mse" else torch.randint(out[-1], out[:-1])
    weights = Weights(lambda size: (torch.randn(size) * (3 * size[-1]) ** -0.5).requires_grad_())
    network = Network(workload, backend(weights.take))
    network.loss(x, target)
    loss = torch.compile(network.loss, dynamic=False) if compiled else network.loss
    optimizer = torch.optim.Adam(weights.all, fused=True)

    def step() -> None:
        weights.used = 0
        loss(x, target).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step
