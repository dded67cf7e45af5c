"""Training steps in JAX, several to one compiled call so that Python's share vanishes."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from jax import Array, lax, nn, random
from jax import numpy as jnp
from network import Backend, Convolution, ImageOperations, Network, Weights, Workload


def image_operations(take: Callable[..., Array]) -> ImageOperations:
    def convolution(x: Array, c: Convolution) -> Array:
        axes, space = len(c.kernel), "HW"[: len(c.kernel)]
        weight = take(x.shape[-1] // c.groups, *c.kernel, c.out)
        layout = (f"N{space}C", f"I{space}O", f"N{space}C")
        y = lax.conv_general_dilated(
            x, weight, [c.stride] * axes, c.padding, None, [c.dilation] * axes, layout, c.groups
        )
        return y + take(c.out) if c.bias else y

    def transposed(x: Array, c: Convolution) -> Array:
        weight, border = take(x.shape[-1], *c.kernel, c.out), c.kernel[0] - 1 - c.padding[0][0]
        y = lax.conv_transpose(x, weight, [c.stride] * 2, [(border, border)] * 2, None, ("NHWC", "IHWO", "NHWC"))
        return y + take(c.out)

    def pool(x: Array, start: float, combine: Callable[..., Array], kernel: int, stride: int, padding: int) -> Array:
        border = [(0, 0), (padding, padding), (padding, padding), (0, 0)]
        return lax.reduce_window(x, start, combine, (1, kernel, kernel, 1), (1, stride, stride, 1), border)

    def affine(x: Array) -> Array:
        return x * take(x.shape[-1]) + take(x.shape[-1])

    def group_norm(x: Array, groups: int) -> Array:
        grouped = x.reshape(x.shape[0], -1, groups, x.shape[-1] // groups)
        return affine(nn.standardize(grouped, (1, 3)).reshape(x.shape))

    return ImageOperations(
        convolution=convolution,
        transposed=transposed,
        max_pool=lambda x, *window: pool(x, -np.inf, lax.max, *window),
        avg_pool=lambda x, *window: pool(x, 0.0, lax.add, *window) / window[0] ** 2,
        upsample=lambda x, scale: x.repeat(scale, 1).repeat(scale, 2),
        batch_norm=lambda x: affine(nn.standardize(x, tuple(range(x.ndim - 1)))),
        group_norm=group_norm,
    )


def backend(take: Callable[..., Array], key: Array) -> Backend:
    draws = itertools.count()

    def linear(x: Array, out: int, bias: bool) -> Array:
        y = x.reshape(-1, x.shape[-1]) @ take(x.shape[-1], out)
        return (y + take(out) if bias else y).reshape(*x.shape[:-1], out)

    def dropout(x: Array, p: float) -> Array:
        return jnp.where(random.uniform(random.fold_in(key, next(draws)), x.shape) < p, 0, x / (1 - p)) if p else x

    def attention(qkv: Array, heads: int, p: float, causal: bool) -> Array:
        batch, length, _ = qkv.shape
        q, k, v = jnp.split(qkv.reshape(batch, length, 3 * heads, -1).swapaxes(1, 2), 3, 1)
        scores = q @ k.mT / q.shape[-1] ** 0.5
        weights = nn.softmax(scores - 1e30 * (1 - jnp.tri(length)) if causal else scores)
        return (dropout(weights, p) @ v).swapaxes(1, 2).reshape(batch, length, -1)

    return Backend(
        images=image_operations(take),
        weight=take,
        linear=linear,
        layer_norm=lambda x: nn.standardize(x) * take(x.shape[-1]) + take(x.shape[-1]),
        activations={
            "relu": nn.relu,
            "gelu": lambda x: nn.gelu(x, False),
            "silu": nn.silu,
            "tanh": jnp.tanh,
            "gelu_tanh": nn.gelu,
            "quick_gelu": lambda x: x * nn.sigmoid(1.702 * x),
        },
        dropout=dropout,
        attention=attention,
        embedding=lambda ids, table: jnp.take(table, ids, 0),
        recurrence=lambda *arguments: recurrence(take, *arguments),
        losses={
            "mse": lambda y, t: jnp.square(y - t).mean(),
            "cross_entropy": lambda y, t: optax.softmax_cross_entropy_with_integer_labels(y, t).mean(),
        },
    )


def recurrence(take: Callable[..., Array], x: Array, cell: str, hidden: int, layers: int, both: bool) -> Array:
    gates = (4 if cell == "lstm" else 3) * hidden

    def one_pass(x: Array, reverse: bool) -> Array:
        inputs = x.reshape(-1, x.shape[-1]) @ take(x.shape[-1], gates) + take(gates)
        weight, bias = take(hidden, gates), take(gates)

        def gru(h: Array, given: Array) -> tuple[Array, Array]:
            from_x, from_h = jnp.split(given, 3, -1), jnp.split(h @ weight + bias, 3, -1)
            candidate = jnp.tanh(from_x[2] + nn.sigmoid(from_x[0] + from_h[0]) * from_h[2])
            h = candidate + nn.sigmoid(from_x[1] + from_h[1]) * (h - candidate)
            return h, h

        def lstm(state: tuple[Array, Array], given: Array) -> tuple[tuple[Array, Array], Array]:
            admit, forget, candidate, show = jnp.split(given + state[0] @ weight + bias, 4, -1)
            c = nn.sigmoid(forget) * state[1] + nn.sigmoid(admit) * jnp.tanh(candidate)
            h = nn.sigmoid(show) * jnp.tanh(c)
            return (h, c), h

        zeros, steps = jnp.zeros((x.shape[1], hidden)), inputs.reshape(*x.shape[:2], gates)
        if cell == "lstm":
            return jax.lax.scan(lstm, (zeros, zeros), steps, reverse=reverse)[1]
        return jax.lax.scan(gru, zeros, steps, reverse=reverse)[1]

    x = x.swapaxes(0, 1)
    for _ in range(layers):
        x = jnp.concatenate([one_pass(x, reverse) for reverse in [False, True][: 1 + both]], -1)
    return x.swapaxes(0, 1)


def training_steps(workload: Workload, count: int) -> Callable[[], None]:
    shape, out, key, rng = workload["input"], workload["output"], random.key(0), np.random.default_rng(0)
    x = rng.integers(0, workload["tokens"], shape) if "tokens" in workload else rng.standard_normal(shape, np.float32)
    target = rng.standard_normal(out, np.float32) if workload["loss"] == "mse" else rng.integers(0, out[-1], out[:-1])
    weights = Weights(lambda size: rng.standard_normal(size, np.float32) * (3 * size[0]) ** -0.5)
    adam = optax.adam(1e-3)

    def loss(parameters: list[Array], step: Any, x: Array, target: Array) -> Array:
        weights.all, weights.used = parameters, 0
        return Network(workload, backend(weights.take, random.fold_in(key, step))).loss(x, target)

    def run(state: Any, x: Array, target: Array) -> Any:
        def step(state: Any, _: None) -> tuple[Any, None]:
            parameters, moments = state
            changes, moments = adam.update(jax.grad(loss)(parameters, moments[0].count, x, target), moments)
            return (optax.apply_updates(parameters, changes), moments), None

        return jax.lax.scan(step, state, length=count)[0]

    jax.eval_shape(lambda: loss([], 0, x, target))  # makes the weights
    parameters, x, target = jax.device_put((weights.all, x, target))
    state = [(parameters, jax.jit(adam.init)(parameters))]
    compiled = jax.jit(run, donate_argnums=0)

    def call() -> None:
        state[0] = jax.block_until_ready(compiled(state[0], x, target))

    return call
