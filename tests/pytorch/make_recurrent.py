"""Writes the results of PyTorch's GRU and LSTM that tests/layers/recurrent_test.cpp compares with."""

import torch
from make_fixtures import BATCH, LENGTHS, TIME, WIDTH, Fixture, randomised
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, rnn

HIDDEN = 3


def run(model: nn.RNNBase, x: Tensor, first: list[Tensor], lengths: Tensor | None) -> list[Tensor]:
    """The output, and then the parts of the last state."""
    is_lstm = isinstance(model, nn.LSTM)
    given = x if lengths is None else rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    y, last = model(given, tuple(first) if is_lstm else first[0])
    y = y if lengths is None else rnn.pad_packed_sequence(y, batch_first=True)[0]
    return [y, *last] if is_lstm else [y, last]


def add(fixture: Fixture, kind: str, layers: int, bidirectional: bool, bias: bool, lengths: Tensor | None) -> None:
    """One pass forward and backward from a given state, then ten steps of Adam."""
    make = nn.LSTM if kind == "lstm" else nn.GRU
    model = make(WIDTH, HIDDEN, layers, bias, batch_first=True, bidirectional=bidirectional)
    randomised(model)
    case, parts = f"{kind}{len(fixture.descriptions)}", ["hidden", "cell"] if kind == "lstm" else ["hidden"]
    fixture.descriptions[case] = f"{kind}({HIDDEN}, {layers=}, {bidirectional=}, {bias=})"
    fixture.put(f"{case}/state", model.state_dict())

    x = torch.randn(BATCH, TIME, WIDTH).double().requires_grad_()
    first = [torch.randn(layers * (1 + bidirectional), BATCH, HIDDEN).double().requires_grad_() for _ in parts]

    def loss() -> Tensor:
        return torch.stack([result.sin().sum() for result in run(model, x, first, lengths)]).sum()

    loss().backward()
    y, *last = run(model, x, first, lengths)
    fixture.put(case, {"x": x, "x_grad": x.grad, "lengths": lengths, "y": y})
    for part, start, end in zip(parts, first, last, strict=True):
        fixture.put(case, {part: start, f"{part}_grad": start.grad, f"last_{part}": end})
    fixture.put(f"{case}/grad", {name: parameter.grad for name, parameter in model.named_parameters()})

    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(10):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    fixture.put(case, {"trained": parameters_to_vector(model.parameters())})


if __name__ == "__main__":
    torch.manual_seed(0)
    cases = Fixture()
    for cell in ("gru", "lstm"):
        add(cases, cell, 1, False, True, None)
        add(cases, cell, 3, False, False, LENGTHS)
        add(cases, cell, 2, True, True, LENGTHS)
    cases.save("recurrent.safetensors")
