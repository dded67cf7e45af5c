"""The cases of operations.py for linear algebra, einsum and whole derivatives. See linalg_operations.hpp."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, linalg
from torch.autograd import functional

Case = tuple[str, list[list[int]], Callable[..., Any]]


def condition(name: str, first: Tensor) -> None:
    """Makes a random matrix positive definite, so that every factorisation exists."""
    if name.startswith("linalg."):
        first.detach().diagonal(0, -2, -1).add_(first.shape[-1] ** 0.5)


def eigh(a: Tensor) -> Tensor:
    values, vectors = linalg.eigh(a)
    return vectors * values.unsqueeze(-2)


def svd(a: Tensor) -> Tensor:
    u, s, vh = linalg.svd(a, full_matrices=False)
    return (u * s.unsqueeze(-2)) @ vh


def matrix_cases(batch: list[int], n: int) -> Iterator[Case]:
    square, tall, columns = [*batch, n, n], [*batch, 2 * n, n], n // 2
    yield "linalg.solve", [square, [*batch, n]], linalg.solve
    yield "linalg.solve", [square, [*batch, n, columns]], linalg.solve
    yield "linalg.solve_triangular", [square, square], lambda a, b: linalg.solve_triangular(a, b, upper=False)
    yield "linalg.cholesky_solve", [square, [*batch, n, columns]], lambda a, b: torch.cholesky_solve(b, a)
    for name in ["cholesky", "inv", "eigvalsh", "svdvals"]:
        yield f"linalg.{name}", [square], getattr(linalg, name)
    yield "linalg.det", [square], lambda a: linalg.det(a / n**0.5)  # in the range of float32
    yield "linalg.slogdet", [square], lambda a: linalg.slogdet(a).logabsdet
    yield "linalg.eigh", [square], eigh
    yield "linalg.svd", [square], svd
    yield "linalg.svd", [tall], svd
    yield "linalg.qr", [tall], lambda a: torch.matmul(*linalg.qr(a))
    yield "linalg.lstsq", [tall, [*batch, 2 * n, 2]], lambda a, b: linalg.lstsq(a, b).solution
    yield "linalg.pinv", [tall], linalg.pinv


def linalg_cases(x: list[int]) -> Iterator[Case]:
    b, t, d = x
    yield from matrix_cases([], d)
    yield from matrix_cases([b], t)
    for equation, shapes in [
        ("btd,bsd->bts", [x, x]),
        ("btd,btd->bt", [x, x]),
        ("btd,de,bte->tb", [x, [d, d], x]),
        ("bii->b", [[b, t, t]]),
    ]:
        yield f"einsum {equation}", shapes, lambda *operands, e=equation: torch.einsum(e, *operands).contiguous()

    def whole(derivative: Callable[..., Any], last: Callable[[Tensor], Tensor]) -> Callable[..., Any]:
        def call(point: Tensor, weight: Tensor, *direction: Tensor) -> Any:
            differentiable = torch.is_grad_enabled()
            with torch.inference_mode(False):
                result = derivative(lambda v: last((weight @ v).tanh()), point, *direction, create_graph=differentiable)
            return result[1] if direction else result

        return call

    yield "jacobian", [[d], [t, d]], whole(functional.jacobian, lambda y: y)
    yield "hessian", [[d], [t, d]], whole(functional.hessian, torch.sum)
    yield "jvp", [[d, b], [t, d], [d, b]], whole(functional.jvp, lambda y: y)
