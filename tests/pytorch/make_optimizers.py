"""Writes PyTorch's results for sparse steps, Muon and the moving average, for the optimizer tests.

Needs torch and safetensors.
"""

from functools import partial
from unittest import mock

import torch
from make_fixtures import Fixture
from torch import Tensor, nn, optim
from torch.optim.swa_utils import AveragedModel, get_ema_avg_fn

STEPS = 6
MUONS = {
    "default": partial(optim.Muon, lr=0.02),
    "plain": partial(optim.Muon, lr=0.02, momentum=0.8, nesterov=False, ns_steps=3, adjust_lr_fn="match_rms_adamw"),
}


def add_sparse(fixture: Fixture) -> None:
    start, ids, targets = torch.randn(12, 3).double(), torch.randint(10, (STEPS, 2, 3)), torch.randn(STEPS, 2, 3, 3)
    fixture.descriptions["sparse"] = "nn.Embedding(sparse=True)"
    fixture.put("sparse", {"start": start, "ids": ids, "targets": targets.double()})
    # With an eps this large, it shows whether it is added before the correction for bias or after.
    for name, make in {"sgd": partial(optim.SGD, lr=0.1), "adam": partial(optim.SparseAdam, lr=0.1, eps=1e-3)}.items():
        table = nn.Embedding.from_pretrained(start.clone(), freeze=False, sparse=True)
        optimizer = make(table.parameters())
        for step in range(STEPS):
            optimizer.zero_grad()
            nn.functional.mse_loss(table(ids[step]), targets[step].double()).backward()
            optimizer.step()
        fixture.put("sparse", {name: table.weight})


def muon_steps(name: str, start: Tensor, gradients: Tensor) -> Tensor:
    matrix = nn.Parameter(start.clone())
    optimizer = MUONS[name]([matrix])
    for gradient in gradients:
        matrix.grad = gradient
        optimizer.step()
    return matrix


def add_muon(fixture: Fixture, case: str, rows: int, columns: int) -> None:
    """As PyTorch runs it, in bfloat16, and with that rounding taken out."""
    start, gradients = torch.randn(rows, columns).double(), torch.randn(STEPS, rows, columns).double()
    fixture.descriptions[case] = "optim.Muon"
    fixture.put(case, {"start": start, "gradients": gradients})
    for name in MUONS:
        fixture.put(case, {f"{name}_rounded": muon_steps(name, start, gradients)})
        with mock.patch.object(Tensor, "bfloat16", Tensor.clone):
            fixture.put(case, {name: muon_steps(name, start, gradients)})


def add_average(fixture: Fixture) -> None:
    model = nn.BatchNorm1d(3).double()
    average = AveragedModel(model, avg_fn=get_ema_avg_fn(0.7))
    fixture.descriptions["average"] = "AveragedModel"
    for step in range(3):
        model(torch.randn(4, 3).double())
        nn.utils.vector_to_parameters(torch.randn(6).double(), model.parameters())
        average.update_parameters(model)
        fixture.put(f"average/{step}", model.state_dict())
    fixture.put("average/state", average.state_dict())


if __name__ == "__main__":
    torch.manual_seed(0)
    results = Fixture()
    add_sparse(results)
    add_muon(results, "tall", 7, 4)
    add_muon(results, "wide", 3, 8)
    add_average(results)
    results.save("optimizers.safetensors")
