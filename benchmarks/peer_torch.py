"""A training step in PyTorch, with fused Adam, eager or under torch.compile."""

import math
from collections.abc import Callable
from typing import Any

import torch
from network import Backend, Convolution, ImageOperations, Network, Weights, Workload
from torch import Tensor
from torch.nn import functional as F


def attention(qkv: Tensor, heads: int, dropout: float, causal: bool) -> Tensor:
    q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in qkv.chunk(3, -1))
    return F.scaled_dot_product_attention(q, k, v, None, dropout, causal).transpose(1, 2).flatten(2)


def channels_last(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Moves no data: PyTorch's fastest layout for images has the channels last in memory, as xtape's does."""

    def call(x: Tensor, *arguments: Any) -> Tensor:
        return function(x.movedim(-1, 1), *arguments).movedim(1, -1)

    return call


def image_operations(take: Callable[..., Tensor]) -> ImageOperations:
    def convolution(x: Tensor, c: Convolution) -> Tensor:
        before, after = c.padding[0]
        if before != after:
            x, before = F.pad(x, (before, after)), 0
        weight, bias = take(c.out, x.shape[1] // c.groups, *c.kernel), take(c.out) if c.bias else None
        return (F.conv2d if x.ndim == 4 else F.conv1d)(x, weight, bias, c.stride, before, c.dilation, c.groups)

    def transposed(x: Tensor, c: Convolution) -> Tensor:
        return F.conv_transpose2d(x, take(x.shape[1], c.out, *c.kernel), take(c.out), c.stride, c.padding[0][0])

    def batch_norm(x: Tensor) -> Tensor:
        width = x.shape[1]
        return F.batch_norm(x, torch.zeros(width), torch.ones(width), take(width), take(width), training=True)

    return ImageOperations(
        convolution=channels_last(convolution),
        transposed=channels_last(transposed),
        max_pool=channels_last(F.max_pool2d),
        avg_pool=channels_last(F.avg_pool2d),
        upsample=channels_last(lambda x, scale: F.interpolate(x, scale_factor=scale)),
        batch_norm=channels_last(batch_norm),
        group_norm=channels_last(lambda x, groups: F.group_norm(x, groups, take(x.shape[1]), take(x.shape[1]))),
    )


def backend(take: Callable[..., Tensor]) -> Backend:
    return Backend(
        images=image_operations(take),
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
        recurrence=lambda *arguments: recurrence(take, *arguments),
        losses={"mse": F.mse_loss, "cross_entropy": lambda y, t: F.cross_entropy(y.flatten(0, -2), t.flatten())},
    )


def recurrence(take: Callable[..., Tensor], x: Tensor, cell: str, hidden: int, layers: int, both: bool) -> Tensor:
    """What nn.GRU and nn.LSTM call."""
    gates, directions = (4 if cell == "lstm" else 3) * hidden, 1 + both
    widths = [x.shape[-1]] * directions + [directions * hidden] * directions * (layers - 1)
    weights = [take(*shape) for width in widths for shape in [(gates, width), (gates, hidden), (gates,), (gates,)]]
    zeros = torch.zeros(len(widths), len(x), hidden)
    if cell == "lstm":
        return torch.lstm(x, (zeros, zeros), weights, True, layers, 0.0, True, both, True)[0]
    return torch.gru(x, zeros, weights, True, layers, 0.0, True, both, True)[0]


def training_step(workload: Workload, compiled: bool) -> Callable[[], None]:
    torch.set_flush_denormal(True)
    shape, out = workload["input"], workload["output"]
    x = torch.randint(workload["tokens"], shape) if "tokens" in workload else torch.randn(shape)
    target = torch.randn(out) if workload["loss"] == "mse" else torch.randint(out[-1], out[:-1])
    weights = Weights(lambda size: (torch.randn(size) * (3 * math.prod(size[1:] or size)) ** -0.5).requires_grad_())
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
