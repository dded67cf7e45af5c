"""Writes the PyTorch results that tests/core/arrays compares with.

A case is named by its C++ expression without spaces, and runs on each set of inputs that PyTorch accepts.
"""

import math
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.distributions import Categorical, Normal, kl_divergence
from torch.nn import functional as F

NAN, INF = math.nan, math.inf


def input_sets() -> dict[str, tuple[Tensor, Tensor]]:
    shape = (2, 3, 4)
    odd = torch.tensor([NAN, 1, -INF, 0, INF, -0.0, 2.5, INF, -1, 0.5, -3, 0])
    return {
        "plain": ((torch.rand(shape) * 1.8 - 0.9).double(), (torch.rand(shape) + 0.25).double()),
        "ties": (torch.randint(-3, 4, shape).double() / 2, torch.randint(1, 4, shape).double() / 2),
        "odd": (odd.repeat(2).view(shape).double(), odd[torch.randperm(24) % 12].view(shape).double()),
        "int64": (torch.randint(-9, 10, shape), torch.randint(1, 5, shape) * (torch.randint(2, shape) * 2 - 1)),
        "no_batch": (torch.zeros(0, 3, 4).double(),) * 2,
        "no_columns": (torch.zeros(2, 3, 0).double(),) * 2,
    }


def ids(*values: int) -> Tensor:
    return torch.tensor(values)


def spread(x: Tensor) -> Tensor:
    """An index of x's shape, below 3."""
    return (torch.arange(x.numel()) * 5 % 7 % 3).view(x.shape)


def labels(x: Tensor) -> Tensor:
    return spread(x.sum(-1))


def weights(x: Tensor) -> Tensor:
    return torch.arange(1, 5, dtype=x.dtype)


def by_class(loss: Callable[..., Tensor], x: Tensor, target: Tensor, **options: object) -> Tensor:
    """PyTorch wants the classes on axis 1."""
    return loss(x.mT, target.mT if target.dim() == 3 else target, **options)


def pinball(error: Tensor, q: float) -> Tensor:
    return torch.maximum(q * error, (q - 1) * error)


def stable_topk(x: Tensor, k: int, axis: int, largest: bool) -> Tensor:
    """torch.topk leaves the order of equal elements open."""
    return x.argsort(dim=axis, descending=largest, stable=True).narrow(axis, 0, k)


BCE = F.binary_cross_entropy_with_logits
UNARY = "floor ceil round trunc sign expm1 tan asin acos atan sinh cosh isnan isinf isfinite rsqrt lgamma"

# Held to PyTorch on every set of inputs.
ARRAYS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    **{f"{name}(x)": lambda x, y, name=name: getattr(torch, name)(x) for name in UNARY.split()},
    "digamma(x)": lambda x, y: x.detach().digamma(),  # PyTorch's slope has only nine digits
    "log_sigmoid(x)": lambda x, y: F.logsigmoid(x),
    "elu(x, 0.5)": lambda x, y: F.elu(x, 0.5),
    "mish(x)": lambda x, y: F.mish(x),
    "x < y": torch.lt,
    "x > 0": lambda x, y: x > 0,
    "x <= y": torch.le,
    "1 >= x": lambda x, y: x <= 1,
    "not_equal(x, y)": torch.ne,
    "atan2(x, y)": torch.atan2,
    "atan2(y, -x)": lambda x, y: torch.atan2(y, -x),
    "remainder(x, y)": torch.remainder,
    "remainder(7 * x, -2)": lambda x, y: 7 * x % -2,
    "floor_divide(x, y)": lambda x, y: x.div(y, rounding_mode="floor"),
    "x[-1][1]": lambda x, y: x[-1][1],
    "x[ids({1, -2, 1})]": lambda x, y: x[ids(1, -2, 1)],
    "select(x, -2, -1)": lambda x, y: x.select(-2, -1),
    "unbind(x, 1)[2]": lambda x, y: x.unbind(1)[2],
    "split(x, 3, -1).back()": lambda x, y: x.split(3, -1)[-1],
    "split(x, {1, 0, 2}, 1)[2]": lambda x, y: x.split([1, 0, 2], 1)[2],
    "flip(x, {0, -1})": lambda x, y: x.flip(0, -1),
    "roll(x, 5)": lambda x, y: x.roll(5),
    "roll(x, {-7, 1}, {1, -1})": lambda x, y: x.roll((-7, 1), (1, -1)),
    "tile(x, {2, 1})": lambda x, y: x.tile(2, 1),
    "tile(x, {2, 1, 0, 2})": lambda x, y: x.tile(2, 1, 0, 2),
    "repeat_interleave(x, 2)": lambda x, y: x.repeat_interleave(2),
    "repeat_interleave(x, ids({2, 0, 1}), -2)": lambda x, y: x.repeat_interleave(ids(2, 0, 1), -2),
    "pad(x, {1, 0, -1, 2}, 7)": lambda x, y: F.pad(x, (1, 0, -1, 2), value=7),
    "pad(x, {3, 1, 0, 1}, PadMode::reflect)": lambda x, y: F.pad(x, (3, 1, 0, 1), "reflect"),
    "pad(x, {2, -1}, PadMode::replicate)": lambda x, y: F.pad(x, (2, -1), "replicate"),
    "pad(x, {1, 2}, PadMode::circular)": lambda x, y: F.pad(x, (1, 2), "circular"),
    "diag(x[0], 1)": lambda x, y: x[0].diag(1),
    "diag(x[0][1], -1)": lambda x, y: x[0][1].diag(-1),
    "diag_embed(x[1])": lambda x, y: x[1].diag_embed(),
    "diagonal(x)": lambda x, y: x.diagonal(),
    "diagonal(x, -1, -1, 0)": lambda x, y: x.diagonal(-1, -1, 0),
    "diagonal(x, 9, -2, -1)": lambda x, y: x.diagonal(9, -2, -1),
    "tril(x)": lambda x, y: x.tril(),
    "tril(x, -9)": lambda x, y: x.tril(-9),
    "triu(x, -1)": lambda x, y: x.triu(-1),
    "meshgrid(x[0][0], y[1][2])[1]": lambda x, y: torch.meshgrid(x[0][0], y[1][2], indexing="ij")[1],
    "one_hot(labels(x), 5)": lambda x, y: F.one_hot(labels(x), 5),
    "index_add(x, -2, ids({2, 0, 2}), y)": lambda x, y: x.index_add(-2, ids(2, 0, 2), y),
    "scatter_add(x, 1, spread(x), y)": lambda x, y: x.scatter_add(1, spread(x), y),
    "scatter_add(x, -1, spread(zeros({1, 2, 3})), y)": lambda x, y: x.scatter_add(
        -1, spread(torch.zeros(1, 2, 3)), y[:1, :2, :3]
    ),
    "masked_fill(x, y[0] > 1, -5)": lambda x, y: x.masked_fill(y[0] > 1, -5),
    "masked_select(x, y > 1)": lambda x, y: x.masked_select(y > 1),
    "nonzero(x)": lambda x, y: x.nonzero(),
    "any(x > 1, {0, 2})": lambda x, y: (x > 1).any((0, 2)),
    "all(x, -1, true)": lambda x, y: x.all(-1, True),
    "sort(x).values": lambda x, y: x.sort(stable=True).values,
    "sort(x, 1, true).indices": lambda x, y: x.sort(dim=1, descending=True, stable=True).indices,
    "argsort(x, 0)": lambda x, y: x.argsort(dim=0, stable=True),
    "topk(x, 2).values": lambda x, y: x.gather(-1, stable_topk(x, 2, -1, True)),
    "topk(x, 2, 1, false).indices": lambda x, y: stable_topk(x, 2, 1, False),
    "argmin(x)": lambda x, y: x.argmin(),
    "argmin(x, -1, true)": lambda x, y: x.argmin(-1, True),
    "searchsorted(weights(x) - 2, y)": lambda x, y: torch.searchsorted(weights(x) - 2, y),
    "searchsorted(sort(where(isnan(x), 0, x)).values, y, true)": lambda x, y: torch.searchsorted(
        x.where(x == x, 0).sort().values, y, right=True
    ),
    "cumsum(x, 1)": lambda x, y: x.cumsum(1),
    "cumsum(x, -1)": lambda x, y: x.cumsum(-1),
    "cumprod(x, -2)": lambda x, y: x.cumprod(-2),
    "cumprod(x, 2)": lambda x, y: x.cumprod(2),
    "prod(x, -1)": lambda x, y: x.prod(-1),
    "prod(x, {0, 1}, true)": lambda x, y: x.prod(0, True).prod(1, True),
    "quantile(x[0], 0.3)": lambda x, y: x[0].quantile(0.3),
    "quantile(clamp(x, -9, 9), weights(x) / 4, 1, true)": lambda x, y: x.clamp(-9, 9).quantile(weights(x) / 4, 1, True),
    "stddev(x, 0)": lambda x, y: x.std(0),
    "stddev(x, {1, 2}, true, 0)": lambda x, y: x.std((1, 2), keepdim=True, correction=0),
    "norm(x)": lambda x, y: x.norm(),
    "norm(x, 2, 0)": lambda x, y: x.norm(2, 0),
    "norm(x, 1, -1, true)": lambda x, y: x.norm(1, -1, True),
    "norm(x, 3, {0, 1})": lambda x, y: x.norm(3, (0, 1)),
    "norm(x, 0, 1)": lambda x, y: x.norm(0, 1),
    "norm(y, -1.5, 1)": lambda x, y: y.norm(-1.5, 1),
    "norm(x, HUGE_VAL, -1)": lambda x, y: x.norm(INF, -1),
    "normalize(x)": lambda x, y: F.normalize(x, dim=-1),
}

# Held to PyTorch on finite inputs.
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mse_loss(x, y, {.reduction = Reduction::sum})": lambda x, y: F.mse_loss(x, y, reduction="sum"),
    "l1_loss(x, y, {.reduction = Reduction::none})": lambda x, y: F.l1_loss(x, y, reduction="none"),
    "huber_loss(x, y, 0.6)": lambda x, y: F.huber_loss(x, y, delta=0.6),
    "huber_loss(x, y, {.delta = 2, .reduction = Reduction::sum})": lambda x, y: F.huber_loss(x, y, "sum", 2),
    "quantile_loss(x, y, 0.9)": lambda x, y: pinball(y - x, 0.9).mean(),
    "quantile_loss(x, y, 0.2, {.reduction = Reduction::none})": lambda x, y: pinball(y - x, 0.2),
    "binary_cross_entropy_with_logits(x, y / 2)": lambda x, y: BCE(x, y / 2),
    "binary_cross_entropy_with_logits(x, y / 2, {.weight = weights(x), .pos_weight = 5 - weights(x)})": (
        lambda x, y: BCE(x, y / 2, weight=weights(x), pos_weight=5 - weights(x))
    ),
    "cross_entropy(x, labels(x), {.ignore_index = 1, .reduction = Reduction::sum})": lambda x, y: by_class(
        F.cross_entropy, x, labels(x), ignore_index=1, reduction="sum"
    ),
    "cross_entropy(x, labels(x), {weights(x), 2, 0.1, Reduction::none})": lambda x, y: by_class(
        F.cross_entropy, x, labels(x), weight=weights(x), ignore_index=2, reduction="none", label_smoothing=0.1
    ),
    "cross_entropy(x, softmax(y))": lambda x, y: by_class(F.cross_entropy, x, y.softmax(-1)),
    "cross_entropy(x, softmax(y), {.weight = weights(x), .label_smoothing = 0.2})": lambda x, y: by_class(
        F.cross_entropy, x, y.softmax(-1), weight=weights(x), label_smoothing=0.2
    ),
    "nll_loss(x, labels(x), {.weight = weights(x), .ignore_index = 0})": lambda x, y: by_class(
        F.nll_loss, x.mT.contiguous().mT, labels(x), weight=weights(x), ignore_index=0
    ),
    "kl_div(x, y)": lambda x, y: F.kl_div(x, y, reduction="none").mean(),
    "kl_div(x, y, {.log_target = true, .reduction = Reduction::batchmean})": lambda x, y: F.kl_div(
        x, y, reduction="batchmean", log_target=True
    ),
    "gaussian_nll_loss(x, 1 - y, y)": lambda x, y: F.gaussian_nll_loss(x, 1 - y, y),
    "gaussian_nll_loss(x, y, sum(y, -1), {.full = true, .reduction = Reduction::none})": (
        lambda x, y: F.gaussian_nll_loss(x, y, y.sum(-1), full=True, reduction="none")
    ),
    "Normal(x, y[0]).log_prob(y)": lambda x, y: Normal(x, y[0]).log_prob(y),
    "Normal(x, y[0]).entropy()": lambda x, y: Normal(x, y[0]).entropy(),
    "kl_divergence(Normal(x, y), Normal(y, 2))": lambda x, y: kl_divergence(Normal(x, y), Normal(y, 2.0)),
    "Categorical(y[0]).log_prob(labels(x))": lambda x, y: Categorical(y[0]).log_prob(labels(x)),
    "Categorical({.logits = x}).entropy()": lambda x, y: Categorical(logits=x).entropy(),
    "kl_divergence(Categorical({.logits = x}), Categorical(y))": lambda x, y: kl_divergence(
        Categorical(logits=x), Categorical(y)
    ),
}


def results(function: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor, slopes: bool) -> dict[str, Tensor]:
    """The value and, side by side, the gradients for x and y of a sum that weighs its elements 1, 2, 3, ..."""
    leaves = [t.clone().requires_grad_(slopes) for t in (x, y)]
    value = function(*leaves)
    found = {"": value.to(x.dtype) if value.dtype == torch.bool else value}
    if value.requires_grad:
        seed = torch.arange(1, value.numel() + 1).view(value.shape).double()
        found["/gradients"] = torch.stack(torch.autograd.grad(value, leaves, seed, materialize_grads=True))
    return found


def main() -> None:
    torch.manual_seed(0)
    tensors = {}
    for name, (x, y) in input_sets().items():
        tensors[f"inputs/{name}"] = torch.stack([x, y])
        finite = name in ("plain", "ties")
        for expression, function in (ARRAYS | LOSSES if finite else ARRAYS).items():
            try:
                found = results(function, x, y, finite)
            except (RuntimeError, IndexError):
                if finite:
                    raise
                continue
            if name != "int64" or found[""].dtype == torch.int64:  # xtape does not turn int64 into floats
                tensors |= {f"{expression.replace(' ', '')}/{name}{part}": t for part, t in found.items()}
    dense = {name: t.detach().clone(memory_format=torch.contiguous_format) for name, t in tensors.items()}
    save_file(dense, Path(__file__).with_name("operations.safetensors"))


if __name__ == "__main__":
    main()
