"""Times each operation and layer in xtape and in PyTorch, turn about."""

import argparse
import itertools
import json
import math
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from array_cases import WITHOUT_GRADIENT, array_cases
from linalg_cases import condition, linalg_cases
from timing import median_microseconds, summary
from torch import Tensor, nn
from torch.nn import functional as F

Shapes = list[list[int]]
Case = tuple[str, Shapes, Callable[..., Any]]


class Wrapped(nn.Module):
    """A PyTorch layer, called as xtape's is: one tensor in and one out, features last."""

    def __init__(self, layer: nn.Module, call: Callable[[nn.Module, Tensor], Tensor]) -> None:
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, x: Tensor) -> Tensor:
        return self.call(self.layer, x)


def element_cases(x: list[int]) -> Iterator[Case]:
    for name in ["exp", "log", "log1p", "sqrt", "abs", "sin", "cos", "tanh", "erf", "sigmoid", "square"]:
        yield name, [x], getattr(torch, name)
    for name in ["relu", "leaky_relu", "softplus", "silu", "gelu"]:
        yield name, [x], getattr(F, name)
    yield "gelu_tanh", [x], lambda a: F.gelu(a, approximate="tanh")
    yield "quick_gelu", [x], lambda a: a * torch.sigmoid(1.702 * a)
    yield "elementwise", [x], lambda a: a / (1 + a.abs())
    yield "clamp", [x], lambda a: a.clamp(0.7, 1.2)
    yield "dropout", [x], lambda a: F.dropout(a, 0.1)
    for name in ["add", "subtract", "multiply", "divide", "pow", "minimum", "maximum", "less"]:
        yield name, [x, x], getattr(torch, name)
    yield "add", [x, x[-1:]], torch.add
    yield "multiply", [x, [*x[:-1], 1]], torch.multiply
    yield "add", [[x[0] * x[1] * x[2] // 3, 3], [3]], torch.add
    yield "where", [x, x], lambda a, b: torch.where(a < 1, a, b)
    for name in ["mse_loss", "l1_loss", "huber_loss", "binary_cross_entropy_with_logits"]:
        yield name, [x, x], getattr(F, name)


def axis_cases(x: list[int]) -> Iterator[Case]:
    for name in ["sum", "mean", "amax", "logsumexp", "var", "argmax"]:
        function = getattr(torch, name)
        yield name, [x], (lambda a: a.logsumexp((0, 1, 2))) if name == "logsumexp" else function
        for word, axis in [("first", 0), ("middle", 1), ("last", 2)]:
            yield f"{name} {word}", [x], lambda a, f=function, axis=axis: f(a, axis)
    width = x[-1]
    yield "softmax", [x], lambda a: a.softmax(-1)
    yield "softmax first", [x], lambda a: a.softmax(0)
    yield "log_softmax", [x], lambda a: a.log_softmax(-1)
    yield "cross_entropy", [[x[0] * x[1], width], [x[0] * x[1], -width]], F.cross_entropy
    yield "layer_norm", [x, [width], [width]], lambda a, w, b: F.layer_norm(a, [width], w, b)
    yield "rms_norm", [x, [width]], lambda a, w: F.rms_norm(a, [width], w)
    # xtape's tensors are always dense, so PyTorch's views are made dense too.
    yield "transpose", [x], lambda a: a.mT.contiguous()
    yield "permute", [x], lambda a: a.permute(1, 0, 2).contiguous()
    yield "slice", [x], lambda a: a[..., 1:-1].contiguous()
    yield "broadcast_to", [[width], x], lambda a, b: a.expand_as(b).contiguous()
    yield "concat", [x, x], lambda a, b: torch.cat([a, b], -1)
    yield "stack", [x, x], lambda a, b: torch.stack([a, b])
    yield "index_select", [x, [width, -width]], lambda a, i: a.index_select(-1, i)
    yield "gather", [x, [*x, -width]], lambda a, i: a.gather(-1, i)
    yield "embedding", [[*x[:-1], -1000], [1000, width]], F.embedding


def product_cases(x: list[int]) -> Iterator[Case]:
    b, t, d = x
    yield "matmul", [[b * t, d], [d, d]], torch.matmul
    yield "matmul", [x, [b, d, t]], torch.matmul
    yield "matmul", [[b * t, d], [d]], torch.matmul
    yield "linear", [x, [d, d], [d]], F.linear
    yield "feedforward", [x, [d, 2 * d], [2 * d, d]], lambda a, up, down: F.silu(a @ up) @ down
    yield "attention", [[b, 2, t, d // 2]] * 3, lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True)
    yield f"conv1d({d}, 3)", [x], Wrapped(nn.Conv1d(d, d, 3, padding=1), lambda m, a: m(a.mT).mT)
    yield f"gru({d})", [x], Wrapped(nn.GRU(d, d, batch_first=True), lambda m, a: m(a)[0])
    yield "batch_norm()", [[b * t, d]], nn.BatchNorm1d(d)
    yield f"encoder_layer(2, {2 * d})", [x], nn.TransformerEncoderLayer(d, 2, 2 * d, batch_first=True)


def scalar_chain(a: Tensor, b: Tensor) -> Tensor:
    y = a
    for _ in range(500):
        y = y * b + a
    return y


def curvature(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor, w3: Tensor) -> Tensor:
    u = F.linear(F.linear(F.linear(x, w1, b1).tanh(), w2, b2).tanh(), w3)
    for _ in range(2):
        (u,) = torch.autograd.grad(u.sum(), x, create_graph=True)
    return F.mse_loss(u, x.detach())


def special_cases() -> Iterator[tuple[Case, bool]]:
    yield ("scalar chain", [[], []], scalar_chain), True  # 1,000 operations
    for rows, width in [(64, 32), (2048, 64)]:
        shapes = [[rows, 1], [width, 1], [width], [width, width], [width], [1, width]]
        yield ("curvature", shapes, curvature), True
    tiny = nn.Sequential(nn.Linear(16, 32), nn.Linear(32, 96), nn.SiLU(), nn.Linear(96, 32), nn.Linear(32, 10))
    yield ('linear(32); feed_forward(96, activation="silu"); linear(10)', [[1, 16]], tiny), False


def label(case: Case, backward: bool, dtype: str) -> str:
    return f"{case[0]} {case[1]} {dtype} {'both ways' if backward else 'forward'}"


def torch_microseconds(case: Case, backward: bool, dtype_name: str, seconds: float) -> float:
    name, shapes, function = case
    dtype = getattr(torch, dtype_name)
    inputs = [
        torch.randint(-s[-1], s[:-1]) if s and s[-1] < 0 else (0.5 + torch.rand(s, dtype=dtype)).requires_grad_()
        for s in shapes
    ]
    condition(name, inputs[0])
    leaves = [x for x in inputs if x.requires_grad]
    if isinstance(function, nn.Module):
        leaves += function.to(dtype).train(backward).parameters()
    if not backward:
        with torch.inference_mode():
            return median_microseconds(lambda: function(*inputs), seconds)
    seed = torch.rand_like(function(*inputs))

    def both_ways() -> None:
        function(*inputs).backward(seed)
        for leaf in leaves:
            leaf.grad = None

    return median_microseconds(both_ways, seconds)


def main() -> None:
    groups = {
        "elements": element_cases,
        "axes": axis_cases,
        "products": product_cases,
        "arrays": array_cases,
        "linalg": linalg_cases,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timer", help="path of the xtape_timer program")
    parser.add_argument("--groups", nargs="+", choices=groups, default=list(groups), help="the kinds of case to run")
    parser.add_argument("--only", default="", help="a regular expression for the lines to run")
    parser.add_argument("--sizes", nargs="+", default=["4,10,24", "40,100,200"], help="shapes of three axes")
    parser.add_argument("--seconds", type=float, default=0.03)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    timer = subprocess.Popen([args.timer], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    sizes = [[int(extent) for extent in size.split(",")] for size in args.sizes]
    cases = [case for x in sizes for group in args.groups for case in groups[group](x)]
    runs = list(itertools.product(cases, [False, True], ["float32", "float64"]))
    common = [
        (case, backward, dtype)
        for case, backward, dtype in runs
        if not (backward and case[0].split()[0] in {"less", "argmax", *WITHOUT_GRADIENT})
    ]
    special = [(case, backward, "float32") for case, backward in special_cases() if "products" in args.groups]

    def xtape_microseconds(case: Case, backward: bool, dtype: str) -> float:
        assert timer.stdin and timer.stdout
        spec = {"name": case[0], "shapes": case[1], "dtype": dtype, "backward": backward, "seconds": args.seconds}
        print(json.dumps(spec), file=timer.stdin)
        return float(timer.stdout.readline())

    for section in (common, special):
        chosen = [run for run in section if re.search(args.only, label(*run))]
        ratios = []
        for group in (chosen[first : first + 16] for first in range(0, len(chosen), 16)):
            ours, theirs = [math.inf] * len(group), [math.inf] * len(group)
            for _ in range(args.rounds):
                time.sleep(0.3)  # until PyTorch's threads have stopped spinning
                ours = [min(best, xtape_microseconds(*run)) for best, run in zip(ours, group, strict=True)]
                theirs = [
                    min(best, torch_microseconds(*run, args.seconds)) for best, run in zip(theirs, group, strict=True)
                ]
            for run, own, other in zip(group, ours, theirs, strict=True):
                ratios.append(other / own)
                print(f"{ratios[-1]:7.2f}x  xtape {own:9.2f} us  torch {other:9.2f} us  {label(*run)}", flush=True)
        if ratios and section is common:
            print(summary(ratios))


if __name__ == "__main__":
    main()
