"""Writes the PyTorch results that the tests of linear algebra and einsum compare with.

The metadata maps each case to the function's name in tests/core/linalg/pytorch.cpp, or to an einsum equation. Its
tensors are the inputs x0, x1..., the outputs y0, y1..., and gradients g0, g1... of the sum of the outputs' sines.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from make_fixtures import Fixture
from torch import Tensor, linalg
from torch.autograd import functional

Case = tuple[str, Callable[..., Any], list[Tensor]]


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.float64)


def square(*shape: int) -> Tensor:
    """Well conditioned, with a row order that needs pivoting."""
    n = shape[-1]
    return (normal(*shape, n) / n**0.5 + 2 * torch.eye(n))[..., torch.randperm(n), :]


def definite(*shape: int) -> Tensor:
    """Positive definite by either triangle, though the two differ."""
    return square(*shape).tril(-1) / 4 + square(*shape).triu(1) / 4 + torch.diag(2.0 + torch.arange(shape[-1]))


def deficient(m: int, n: int, rank: int) -> Tensor:
    """Of small integers, so that the rank is exact in float32 too."""
    return (torch.randint(-3, 4, (m, rank)) @ torch.randint(-3, 4, (rank, n))).double() / 4


def signless_eigh(a: Tensor, triangle: str) -> tuple[Tensor, Tensor]:
    values, vectors = linalg.eigh(a, triangle)
    return values, vectors * vectors[..., :1, :]


def signless_svd(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    u, s, vh = linalg.svd(a, full_matrices=False)
    return u * u[..., :1, :], s, vh * u[..., :1, :].mT


def bent(x: Tensor) -> Tensor:
    return (x @ x.mT).tanh()


def linalg_cases() -> Iterator[Case]:
    for a, b in [((4,), (4, 2)), ((4,), (4,)), ((3, 3), (3, 3)), ((2, 1, 3), (4, 3, 2)), ((3,), (2, 3, 1))]:
        yield "solve", linalg.solve, [square(*a), normal(*b)]
    yield "solve right", partial(linalg.solve, left=False), [square(2, 3), normal(4, 3)]
    for flags in range(8):
        upper, left, unit = (bool(flags >> bit & 1) for bit in range(3))
        function = partial(linalg.solve_triangular, upper=upper, left=left, unitriangular=unit)
        yield f"solve_triangular {flags}", function, [definite(2, 3), normal(3, 3)]
    yield (
        "cholesky_solve",
        lambda b, a: torch.cholesky_solve(b, a.tril()),
        [normal(2, 3, 2), linalg.cholesky(definite(3))],
    )
    for shape in [(1,), (5,), (2, 3, 3)]:
        for name in ["inv", "det", "slogdet"]:
            yield name, getattr(linalg, name), [square(*shape)]
        for name in ["cholesky", "eigvalsh"]:
            yield name, getattr(linalg, name), [definite(*shape)]
        yield "eigh", partial(signless_eigh, triangle="L"), [definite(*shape)]
    yield "cholesky upper", partial(linalg.cholesky, upper=True), [definite(2, 4)]
    yield "eigh upper", partial(signless_eigh, triangle="U"), [definite(2, 4)]
    for rank in range(3):
        yield "det", linalg.det, [deficient(3, 3, rank)]
    yield "det", linalg.det, [torch.stack([square(4), deficient(4, 4, 3), deficient(4, 4, 1)])]
    for m, n in [(4, 4), (6, 3), (3, 6), (1, 3), (3, 1)]:
        yield "svd", signless_svd, [normal(2, m, n)]
        for name in ["svdvals", "qr", "pinv"]:
            yield name, getattr(linalg, name), [normal(2, m, n)]
        yield "lstsq", lambda a, b: linalg.lstsq(a, b, driver="gelsd").solution, [normal(2, m, n), normal(1, m, 2)]
    yield "lstsq", lambda a, b: linalg.lstsq(a, b, driver="gelsd").solution, [deficient(6, 4, 2), normal(6)]
    yield "pinv", linalg.pinv, [deficient(4, 5, 2)]
    yield "jacobian", lambda x: functional.jacobian(bent, x, create_graph=True), [normal(2, 3) / 2]
    yield "hessian", lambda x: functional.hessian(lambda y: bent(y).sum(), x, create_graph=True), [normal(2, 3) / 2]
    yield "jvp", lambda x, v: functional.jvp(bent, x, v, create_graph=True), [normal(2, 3) / 2, normal(2, 3)]


EINSUMS = {
    "bij,bjk->bik": [(2, 3, 4), (2, 4, 5)],
    "bji, bkj -> bki": [(2, 4, 3), (2, 5, 4)],
    "ij->ji": [(2, 3)],
    "ba": [(2, 3)],
    "aB,Bc": [(2, 3), (3, 4)],
    "aB": [(2, 3)],
    "ii": [(3, 3)],
    "...ii->...i": [(2, 3, 3)],
    "iji,jii->ji": [(3, 2, 3), (2, 3, 3)],
    "i,i": [(4,), (4,)],
    "i,j->ji": [(2,), (3,)],
    ",ij->j": [(), (2, 3)],
    "->": [()],
    "j,ij->ij": [(3,), (2, 3)],
    "...ij,...jk": [(2, 1, 2, 3), (4, 3, 2)],
    "i...j,j...->i": [(2, 3, 2, 4), (4, 2)],
    "ij,jk->ik": [(2, 1), (3, 4)],
    "ij,jk,k,il->l": [(2, 3), (3, 4), (4,), (2, 5)],
    "bn,anm,bm->ba": [(2, 5), (3, 5, 4), (2, 4)],
    "bthd,bshd->bhts": [(2, 3, 2, 4), (2, 5, 2, 4)],
    "abcd,dbe->eca": [(2, 3, 2, 4), (4, 3, 2)],
    "ij,jk": [(2, 0), (0, 3)],
}


def einsum_cases() -> Iterator[Case]:
    for equation, shapes in EINSUMS.items():
        yield f"einsum {equation}", partial(torch.einsum, equation), [normal(*shape) for shape in shapes]


def main() -> None:
    torch.manual_seed(0)
    fixture = Fixture()
    for number, (name, function, inputs) in enumerate([*linalg_cases(), *einsum_cases()]):
        result = function(*(x.requires_grad_() for x in inputs))
        outputs = [result] if isinstance(result, Tensor) else result
        # Only with create_graph does PyTorch give a singular determinant its gradient; without, it may give 0.
        gradients = torch.autograd.grad(sum(y.sin().sum() for y in outputs), inputs, create_graph=True)
        fixture.descriptions[str(number)] = name
        for letter, tensors in [("x", inputs), ("y", outputs), ("g", gradients)]:
            fixture.put(str(number), {f"{letter}{i}": tensor for i, tensor in enumerate(tensors)})
    fixture.save("linalg.safetensors")


if __name__ == "__main__":
    main()
