"""Writes the PyTorch results that the layer and optimizer tests compare with.

Needs torch and safetensors; the tests themselves need no Python. In each file the metadata maps a
case to its xtape description, and the case's tensors are named CASE/....
"""

import copy
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn, optim
from torch.nn import functional as F

BATCH, TIME, WIDTH, HIDDEN = 3, 5, 4, 6
LENGTHS = torch.tensor([5, 2, 4])
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
    "silu": F.silu,
    "quick_gelu": lambda h: h * torch.sigmoid(1.702 * h),
}
OPTIMIZERS = {
    "sgd": partial(optim.SGD, lr=0.1),
    "momentum": partial(optim.SGD, lr=0.05, momentum=0.9, weight_decay=0.01),
    "nesterov": partial(optim.SGD, lr=0.05, momentum=0.8, nesterov=True),
    "adam": partial(optim.Adam, lr=0.01, betas=(0.8, 0.99), weight_decay=0.1),
    "adamw": partial(optim.AdamW, lr=0.01),
}


class Fixture:
    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.descriptions: dict[str, str] = {}

    def put(self, prefix: str, tensors: dict[str, Tensor | None]) -> None:
        for name, tensor in tensors.items():
            if tensor is not None:
                self.tensors[f"{prefix}/{name}"] = tensor.detach().clone().contiguous()

    def save(self, name: str) -> None:
        save_file(self.tensors, Path(__file__).with_name(name), self.descriptions)


def randomised(model: nn.Module) -> nn.Module:
    """In float64, and with no parameter left at a 0 or 1 that could hide a mistake."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model.double()


def padding(lengths: Tensor) -> Tensor:
    return torch.arange(TIME) >= lengths[:, None]


class Block(nn.Module):
    def __init__(self, activation: str) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH)
        self.activation = ACTIVATIONS[activation]

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.up(x)))


class Encoder(nn.TransformerEncoderLayer):
    def __init__(self, norm_first: bool, causal: bool, mask: Tensor | None, lengths: Tensor | None) -> None:
        super().__init__(WIDTH, 2, HIDDEN, dropout=0.0, batch_first=True, norm_first=norm_first)
        hidden = torch.zeros(BATCH, TIME, TIME) + (0 if mask is None else mask)
        if causal:
            hidden += nn.Transformer.generate_square_subsequent_mask(TIME)
        if lengths is not None:
            hidden.masked_fill_(padding(lengths)[:, None], -torch.inf)
        self.hidden = hidden.repeat_interleave(2, dim=0)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x, self.hidden.to(x.dtype))


def add_training(fixture: Fixture, case: str, description: str, layers: list[nn.Module]) -> None:
    """The parameters, joined in order, after ten steps of each optimizer."""
    start = randomised(nn.Sequential(OrderedDict((f"n{i}", layer) for i, layer in enumerate(layers))))
    x, y = torch.randn(2, BATCH, TIME, WIDTH)
    fixture.descriptions[case] = "; ".join([description] * len(layers))
    fixture.put(case, {"x": x, "y": y})
    fixture.put(f"{case}/state", copy.deepcopy(start).float().state_dict())
    runs = [(name, name, torch.float64) for name in OPTIMIZERS] + [("float32", "sgd", torch.float32)]
    for run, name, dtype in runs:
        model = copy.deepcopy(start).to(dtype)
        optimizer = OPTIMIZERS[name](model.parameters())
        for _ in range(10):
            optimizer.zero_grad()
            F.mse_loss(model(x.to(dtype)), y.to(dtype)).backward()
            optimizer.step()
        fixture.put(case, {run: nn.utils.parameters_to_vector(model.parameters())})


def training() -> Fixture:
    fixture = Fixture()
    for name in ACTIVATIONS:
        add_training(fixture, name, f'feed_forward({HIDDEN}, activation="{name}")', [Block(name)])
    shared_mask, own_masks = torch.randn(TIME, TIME), torch.randn(BATCH, TIME, TIME)
    shared_mask[3, 1] = own_masks[0, 2, 2] = -torch.inf
    contexts = [(None, None), (shared_mask, None), (None, LENGTHS), (own_masks, LENGTHS)]
    for norm_first in (False, True):
        for causal in (False, True):
            # Each norm order meets each context, and so does each kind of attention.
            for mask, lengths in contexts[::3] if norm_first == causal else contexts[1:3]:
                case = f"encoder{len(fixture.descriptions)}"
                call = f"encoder_layer(2, {HIDDEN}, dropout=0.0, {norm_first=}, {causal=})"
                add_training(fixture, case, call, [Encoder(norm_first, causal, mask, lengths) for _ in "ab"])
                fixture.put(case, {"mask": mask, "lengths": lengths})
    return fixture


def add_layer(
    fixture: Fixture,
    case: str,
    description: str,
    model: nn.Module,
    run: Callable[[nn.Module, Tensor], Tensor] = lambda model, x: model(x),
    lengths: Tensor | None = None,
) -> None:
    """One pass forward and backward in train mode, then one forward in eval mode."""
    model = randomised(model)
    x = torch.randn(BATCH, TIME, WIDTH).double().requires_grad_()
    fixture.descriptions[case] = description
    fixture.put(f"{case}/state", model.state_dict())
    y = run(model, x)
    real = torch.ones(()) if lengths is None else ~padding(lengths)[..., None]
    seed = torch.randn_like(y) * real
    y.backward(seed)
    fixture.put(case, {"x": x, "lengths": lengths, "y": y * real, "seed": seed, "x_grad": x.grad})
    fixture.put(f"{case}/grad", {name: parameter.grad for name, parameter in model.named_parameters()})
    fixture.put(f"{case}/buffers", dict(model.named_buffers()))
    fixture.put(case, {"eval": run(model.eval(), x) * real})


def channels_first(model: nn.Module, x: Tensor, left: int = 0) -> Tensor:
    return model(F.pad(x.mT, (left, 0))).mT


def packed(model: nn.Module, x: Tensor) -> Tensor:
    sequences = nn.utils.rnn.pack_padded_sequence(x, LENGTHS, batch_first=True, enforce_sorted=False)
    return nn.utils.rnn.pad_packed_sequence(model(sequences)[0], batch_first=True)[0]


def real_rows(model: nn.Module, x: Tensor) -> Tensor:
    real = ~padding(LENGTHS)
    return torch.zeros_like(x).index_put((real,), model(x[real]))


def one_by_one(model: nn.Module, x: Tensor) -> Tensor:
    alone = [channels_first(model, row[:length]) for row, length in zip(x, LENGTHS, strict=True)]
    return nn.utils.rnn.pad_sequence(alone, batch_first=True)


def layers() -> Fixture:
    fixture = Fixture()
    add = partial(add_layer, fixture)
    conv = partial(nn.Conv1d, WIDTH, 3)
    add("linear", "linear(3)", nn.Linear(WIDTH, 3))
    add("layer_norm", "layer_norm()", nn.LayerNorm(WIDTH))
    add("rms_norm", "rms_norm()", nn.RMSNorm(WIDTH))
    add("batch_norm", "batch_norm()", nn.BatchNorm1d(WIDTH), channels_first)
    add("batch_norm_lengths", "batch_norm()", nn.BatchNorm1d(WIDTH), real_rows, LENGTHS)
    add("conv", "conv1d(3, 3)", conv(3, padding="same"), channels_first)
    add("conv_even", "conv1d(3, 4, dilation=3)", conv(4, dilation=3, padding="same"), channels_first)
    add("conv_causal", "conv1d(3, 3, 2, True)", conv(3, dilation=2), partial(channels_first, left=4))
    add("conv_lengths", "conv1d(3, 3)", conv(3, padding="same"), one_by_one, LENGTHS)
    add("gru", "gru(3)", nn.GRU(WIDTH, 3, batch_first=True), lambda m, x: m(x)[0])
    add("gru_lengths", "gru(3)", nn.GRU(WIDTH, 3, batch_first=True), packed, LENGTHS)
    add("attention", "attention(2)", nn.MultiheadAttention(WIDTH, 2, batch_first=True), lambda m, x: m(x, x, x)[0])
    encoder = nn.TransformerEncoderLayer(WIDTH, 2, HIDDEN, dropout=0.0, batch_first=True)
    add("encoder", f"encoder_layer(2, {HIDDEN}, dropout=0.0)", encoder)
    sizes = {"gate": (WIDTH, HIDDEN), "up": (WIDTH, HIDDEN), "down": (HIDDEN, WIDTH)}
    swiglu = nn.ModuleDict({name: nn.Linear(*size, bias=False) for name, size in sizes.items()})
    add("swiglu", f"swiglu({HIDDEN})", swiglu, lambda m, x: m.down(F.silu(m.gate(x)) * m.up(x)))
    return fixture


if __name__ == "__main__":
    torch.manual_seed(0)
    training().save("training.safetensors")
    layers().save("layers.safetensors")
