"""The cases of operations.py for the array vocabulary, its losses and its distributions."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Categorical, Normal
from torch.nn import functional as F

Case = tuple[str, list[list[int]], Callable[..., Any]]

# These are timed forward only.
WITHOUT_GRADIENT = (
    "isnan isfinite less_equal floor_divide eye one_hot zeros_like rand_like randn_like bernoulli nonzero argsort "
    "searchsorted argmin any all sample"
).split()


def function_cases(x: list[int]) -> Iterator[Case]:
    for name in "floor ceil round sign rsqrt expm1 tan atan sinh cosh lgamma digamma isnan isfinite".split():
        yield name, [x], getattr(torch, name)
    yield "asin", [x], lambda a: (a - 1).asin()
    yield "acos", [x], lambda a: (a - 1).acos()
    yield "log_sigmoid", [x], F.logsigmoid
    yield "elu", [x], lambda a: F.elu(a - 1)
    yield "mish", [x], F.mish
    for name in ["less_equal", "atan2", "remainder"]:
        yield name, [x, x], getattr(torch, name)
    yield "floor_divide", [x, x], lambda a, b: a.detach() // b.detach()


def arranging_cases(x: list[int]) -> Iterator[Case]:
    b, t, d = x
    matrix = [b * t, d]
    yield "eye", [x], lambda a: torch.eye(d, dtype=a.dtype)
    yield "one_hot", [[b, t, -d], [d]], lambda i, classes: F.one_hot(i, len(classes))
    for name in ["zeros_like", "rand_like", "randn_like"]:
        yield name, [x], getattr(torch, name)
    yield "bernoulli", [x], lambda a: (a.detach() - 0.5).bernoulli()
    # xtape's tensors are always dense, so PyTorch's views are made dense too.
    yield "meshgrid", [[b * t], [d]], lambda u, v: [g.contiguous() for g in torch.meshgrid(u, v, indexing="ij")][1]
    yield "row", [x], lambda a: a[1]
    yield "select", [x], lambda a: a.select(1, 1).contiguous()
    yield "split", [x], lambda a: [part.contiguous() for part in a.split(7, 1)][0]
    yield "flip first", [x], lambda a: a.flip(0)
    yield "flip last", [x], lambda a: a.flip(-1)
    yield "roll", [x], lambda a: a.roll(3, -1)
    yield "tile", [x], lambda a: a.tile(2, 1)
    yield "repeat_interleave middle", [x], lambda a: a.repeat_interleave(2, 1)
    yield "repeat_interleave last", [x], lambda a: a.repeat_interleave(2, -1)
    yield "pad", [x], lambda a: F.pad(a, (1, 2, 2, 1))
    yield "pad reflect", [x], lambda a: F.pad(a, (1, 2), "reflect")
    yield "diag", [[d]], torch.diag
    yield "diagonal", [x], lambda a: a.diagonal(0, -2, -1).contiguous()
    yield "tril", [x], torch.tril
    yield "triu", [matrix], torch.triu
    yield "index_add", [matrix, [b * t, -b * t], matrix], lambda a, i, source: a.index_add(0, i, source)
    yield "scatter_add", [x, [*x, -d], x], lambda a, i, source: a.scatter_add(-1, i, source)
    yield "masked_fill", [x, x], lambda a, m: a.masked_fill(m < 1, 0)
    yield "masked_select", [x, x], lambda a, m: a.masked_select(m < 1)
    yield "nonzero", [x], lambda a: (a < 1).nonzero()


def order_cases(x: list[int]) -> Iterator[Case]:
    yield "sort", [x], lambda a: a.sort().values
    yield "sort first", [x], lambda a: a.sort(0).values
    yield "sort flat", [x], lambda a: a.flatten().sort().values
    yield "argsort", [x], torch.argsort
    yield "topk", [x], lambda a: a.topk(5).values
    yield "searchsorted", [x[-1:], x], lambda a, v: torch.searchsorted(a.sort().values, v)
    yield "quantile", [x], lambda a: a.quantile(0.3, -1)
    for name in ["argmin", "cumsum", "cumprod", "prod", "stddev", "any", "all"]:
        function = getattr(torch, name.replace("stddev", "std"))
        for word, axis in [("first", 0), ("last", 2)]:
            yield f"{name} {word}", [x], lambda a, f=function, axis=axis: f(a, axis)
    yield "norm", [x], torch.linalg.vector_norm
    yield "norm last", [x], lambda a: torch.linalg.vector_norm(a, 2, -1)
    yield "normalize", [x], lambda a: F.normalize(a, dim=-1)


def quantile_loss(prediction: Tensor, target: Tensor) -> Tensor:
    error = target - prediction
    return torch.maximum(0.9 * error, -0.1 * error).mean()


def likelihood_cases(x: list[int]) -> Iterator[Case]:
    scores, classes = [x[0] * x[1], x[2]], [x[0] * x[1], -x[2]]
    yield "mse_loss none", [x, x], lambda a, b: F.mse_loss(a, b, reduction="none")
    yield "cross_entropy", [scores, scores], F.cross_entropy
    yield "nll_loss", [scores, classes], F.nll_loss
    yield "kl_div", [x, x], lambda a, b: F.kl_div(a, b, reduction="sum")
    yield "gaussian_nll_loss", [x, x, x], F.gaussian_nll_loss
    yield "quantile_loss", [x, x], quantile_loss
    yield "Normal rsample", [x, x], lambda a, b: Normal(a, b).rsample()
    yield "Normal log_prob", [x, x, x], lambda a, b, c: Normal(a, b).log_prob(c)
    yield "sample Categorical", [scores], lambda a: Categorical(logits=a).sample()
    yield "Categorical log_prob", [scores, classes], lambda a, i: Categorical(logits=a).log_prob(i)
    yield "Categorical entropy", [scores], lambda a: Categorical(logits=a).entropy()


def array_cases(x: list[int]) -> Iterator[Case]:
    for group in (function_cases, arranging_cases, order_cases, likelihood_cases):
        yield from group(x)
