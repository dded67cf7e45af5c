"""Writes images.safetensors: PyTorch's results for the layers of images, with channels moved last."""

from collections import OrderedDict

import torch
from make_fixtures import Fixture, randomised
from torch import Tensor, nn

IMAGES, SEQUENCES = (2, 4, 7, 6), (2, 4, 9)
# A description, the PyTorch layers that it stands for, and the input's shape with channels first.
CASES: list[tuple[str, list[nn.Module], tuple[int, ...]]] = [
    ("conv2d(3, 3)", [nn.Conv2d(4, 3, 3)], IMAGES),
    ("conv2d(3, 1, padding=1)", [nn.Conv2d(4, 3, 1, padding=1)], IMAGES),
    ("conv2d(6, 3, 2, 1, 2, False)", [nn.Conv2d(4, 6, 3, 2, 1, groups=2, bias=False)], IMAGES),
    ("conv2d(4, 2, padding=3, groups=4, dilation=3)", [nn.Conv2d(4, 4, 2, 1, 3, 3, 4)], IMAGES),
    ("conv2d(8, 2, stride=3, groups=4)", [nn.Conv2d(4, 8, 2, 3, groups=4)], IMAGES),
    ("conv_transpose2d(2, 4, 2, 1)", [nn.ConvTranspose2d(4, 2, 4, 2, 1)], (2, 4, 3, 2)),
    ("conv_transpose2d(6, 2, 3, 1, 2, 2, False)", [nn.ConvTranspose2d(4, 6, 2, 3, 1, 2, 2, False)], (2, 4, 3, 2)),
    ("conv_transpose2d(4, 2, 1, 0, 1, 4, True, 2)", [nn.ConvTranspose2d(4, 4, 2, 1, 0, 1, 4, True, 2)], (2, 4, 3, 2)),
    ("relu(); max_pool2d(2)", [nn.ReLU(), nn.MaxPool2d(2)], IMAGES),
    ("max_pool2d(3, 2, 1)", [nn.MaxPool2d(3, 2, 1)], IMAGES),
    ("avg_pool2d(2)", [nn.AvgPool2d(2)], IMAGES),
    ("avg_pool2d(3, 1, 1)", [nn.AvgPool2d(3, 1, 1)], (2, 4, 3, 3)),
    ("avg_pool2d(3)", [nn.AvgPool2d(3)], (2, 4, 3, 3)),
    ("global_pool()", [nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())], IMAGES),
    ("upsample(3)", [nn.Upsample(scale_factor=3)], (2, 4, 3, 2)),
    ("batch_norm()", [nn.BatchNorm2d(4)], IMAGES),
    ("group_norm(2)", [nn.GroupNorm(2, 4)], IMAGES),
    ("group_norm(4)", [nn.GroupNorm(4, 4)], SEQUENCES),
    ("conv1d(3, 3, stride=2)", [nn.Conv1d(4, 3, 3, 2, 1)], SEQUENCES),
    ("conv1d(6, 2, 2, stride=3, padding=0, groups=2, bias=False)", [nn.Conv1d(4, 6, 2, 3, 0, 2, 2, False)], SEQUENCES),
    (
        "conv2d(3, 2); batch_norm(); max_pool2d(2); flatten(channels_first=True); linear(2)",
        [nn.Conv2d(4, 3, 2), nn.BatchNorm2d(3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(18, 2)],
        IMAGES,
    ),
]


def add(fixture: Fixture, case: str, model: nn.Module, x: Tensor) -> None:
    """One pass forward and backward in train mode, then one forward in eval mode."""
    fixture.put(f"{case}/state", model.state_dict())
    y = model(x)
    seed = torch.randn_like(y)
    y.backward(seed)
    fixture.put(f"{case}/grad", {name: parameter.grad for name, parameter in model.named_parameters()})
    assert x.grad is not None
    results = {"x": x, "y": y, "seed": seed, "x_grad": x.grad, "eval": model.eval()(x)}
    fixture.put(case, {name: tensor.movedim(1, -1) for name, tensor in results.items()})


def images() -> Fixture:
    torch.manual_seed(0)
    fixture = Fixture()
    for number, (description, layers, shape) in enumerate(CASES):
        model = nn.Sequential(OrderedDict((f"n{i}", layer) for i, layer in enumerate(layers)))
        for layer in layers:
            getattr(layer, "reset_parameters", lambda: None)()
        fixture.descriptions[f"case{number}"] = description
        add(fixture, f"case{number}", randomised(model), torch.randn(shape).double().requires_grad_())
    return fixture


if __name__ == "__main__":
    images().save("images.safetensors")
