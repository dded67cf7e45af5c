"""A workload's loss, written once for every peer. A peer supplies its own fastest form of each operation."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Array = Any
Workload = dict[str, Any]


@dataclass
class Convolution:
    """The sizes are lists with an entry for each axis of an image or a sequence."""

    out: int
    kernel: list[int]
    stride: int
    padding: list[tuple[int, int]]
    dilation: int = 1
    groups: int = 1
    bias: bool = True


@dataclass
class ImageOperations:
    convolution: Callable[[Array, Convolution], Array]
    transposed: Callable[[Array, Convolution], Array]
    max_pool: Callable[[Array, int, int, int], Array]  # given the kernel, the stride and the padding
    avg_pool: Callable[[Array, int, int, int], Array]
    upsample: Callable[[Array, int], Array]
    batch_norm: Callable[[Array], Array]
    group_norm: Callable[[Array, int], Array]


@dataclass
class Backend:
    images: ImageOperations
    weight: Callable[..., Array]  # the next parameter, given its shape
    linear: Callable[[Array, int, bool], Array]  # these two take their parameters from `weight`
    layer_norm: Callable[[Array], Array]
    activations: dict[str, Callable[[Array], Array]]
    dropout: Callable[[Array, float], Array]
    attention: Callable[[Array, int, float, bool], Array]  # of [B, T, 3 * width]
    embedding: Callable[[Array, Array], Array]
    recurrence: Callable[[Array, str, int, int, bool], Array]  # given the cell, hidden, layers and bidirectional
    losses: dict[str, Callable[[Array, Array], Array]]


Call = tuple[str, list[Any], dict[str, Any]]


def calls(nodes: list[Any]) -> list[Call]:
    found: list[Call] = []
    for node in nodes:
        if node.func.id == "repeat":
            found += node.args[0].value * calls(node.args[1:])
        else:
            arguments = [calls(node.args)] if node.func.id == "residual" else [a.value for a in node.args]
            found.append((node.func.id, arguments, {k.arg: k.value.value for k in node.keywords}))
    return found


class Network:
    """Each layer of a description is the method of that name."""

    def __init__(self, workload: Workload, backend: Backend) -> None:
        self.workload, self.ops = workload, backend
        self.layers = calls([line.value for line in ast.parse(workload["network"]).body if isinstance(line, ast.Expr)])

    def loss(self, x: Array, target: Array) -> Array:
        return self.ops.losses[self.workload["loss"]](self.run(x, self.layers), target)

    def run(self, x: Array, layers: list[Call]) -> Array:
        for name, arguments, keywords in layers:
            layer = self.ops.activations[name] if name in self.ops.activations else getattr(self, name)
            x = layer(x, *arguments, **keywords)
        return x

    def residual(self, x: Array, layers: list[Call]) -> Array:
        return x + self.run(x, layers)

    def linear(self, x: Array, out: int = 0, bias: bool = True) -> Array:
        return self.ops.linear(x, out or self.workload["output"][-1], bias)

    def dropout(self, x: Array, p: float = 0.5) -> Array:
        return self.ops.dropout(x, p) if p else x

    def layer_norm(self, x: Array) -> Array:
        return self.ops.layer_norm(x)

    def batch_norm(self, x: Array) -> Array:
        return self.ops.images.batch_norm(x)

    def group_norm(self, x: Array, groups: int) -> Array:
        return self.ops.images.group_norm(x, groups)

    def conv1d(
        self, x: Array, out: int, kernel: int, dilation: int = 1, causal: bool = False, stride: int = 1
    ) -> Array:
        reach = dilation * (kernel - 1)
        before = reach if causal else reach // 2
        return self.ops.images.convolution(x, Convolution(out, [kernel], stride, [(before, reach - before)], dilation))

    def conv2d(self, x: Array, out: int, kernel: int, stride: int = 1, padding: int = 0, **more: Any) -> Array:
        return self.ops.images.convolution(x, Convolution(out, [kernel] * 2, stride, [(padding, padding)] * 2, **more))

    def conv_transpose2d(self, x: Array, out: int, kernel: int, stride: int = 1, padding: int = 0) -> Array:
        return self.ops.images.transposed(x, Convolution(out, [kernel] * 2, stride, [(padding, padding)] * 2))

    def max_pool2d(self, x: Array, kernel: int, stride: int = 0, padding: int = 0) -> Array:
        return self.ops.images.max_pool(x, kernel, stride or kernel, padding)

    def avg_pool2d(self, x: Array, kernel: int, stride: int = 0, padding: int = 0) -> Array:
        return self.ops.images.avg_pool(x, kernel, stride or kernel, padding)

    def global_pool(self, x: Array) -> Array:
        return x.mean((1, 2))

    def upsample(self, x: Array, scale: int) -> Array:
        return self.ops.images.upsample(x, scale)

    def flatten(self, x: Array) -> Array:
        return x.reshape(x.shape[0], -1)

    def feed_forward(
        self, x: Array, hidden: int, activation: str = "gelu", dropout: float = 0, bias: bool = True
    ) -> Array:
        h = self.ops.activations[activation](self.linear(x, hidden, bias))
        return self.linear(self.dropout(h, dropout), x.shape[-1], bias)

    def embedding(self, ids: Array, vocab: int, width: int) -> Array:
        return self.ops.embedding(ids, self.ops.weight(vocab, width))

    def pos_embed(self, x: Array, max_len: int) -> Array:
        return x + self.ops.weight(max_len, x.shape[-1])[: x.shape[1]]

    def gru(self, x: Array, hidden: int, layers: int = 1, bidirectional: bool = False) -> Array:
        return self.ops.recurrence(x, "gru", hidden, layers, bidirectional)

    def lstm(self, x: Array, hidden: int, layers: int = 1, bidirectional: bool = False) -> Array:
        return self.ops.recurrence(x, "lstm", hidden, layers, bidirectional)

    def pool_tokens(self, x: Array) -> Array:
        return x.mean(1)

    def encoder_layer(
        self,
        x: Array,
        heads: int,
        hidden: int,
        activation: str = "relu",
        dropout: float = 0.1,
        norm_first: bool = False,
        causal: bool = False,
    ) -> Array:
        def attend(h: Array) -> Array:
            width = h.shape[-1]
            return self.linear(self.ops.attention(self.linear(h, 3 * width), heads, dropout, causal), width)

        for branch in (attend, lambda h: self.feed_forward(h, hidden, activation, dropout)):
            x = x + self.dropout(branch(self.layer_norm(x) if norm_first else x), dropout)
            x = x if norm_first else self.layer_norm(x)
        return x


class Weights:
    """Hands out parameters in the order in which a pass asks for them, and makes them on the first pass."""

    def __init__(self, make: Callable[[tuple[int, ...]], Array]) -> None:
        self.make = make
        self.all: list[Array] = []
        self.used = 0

    def take(self, *shape: int) -> Array:
        if self.used == len(self.all):
            self.all.append(self.make(shape))
        self.used += 1
        return self.all[self.used - 1]
