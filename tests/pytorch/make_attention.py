"""Writes the results of PyTorch's attention layers, and of Hugging Face's Llama, for the layer tests.

Needs torch, safetensors and transformers.
"""

import torch
from make_fixtures import BATCH, HIDDEN, LENGTHS, TIME, WIDTH, Fixture, padding, randomised
from torch import Tensor, nn
from transformers import LlamaConfig, LlamaForCausalLM

HEADS, QUERIES = 2, 4


def add(fixture: Fixture, case: str, model: nn.Module, inputs: dict[str, Tensor], y: Tensor) -> None:
    seed = torch.randn_like(y)
    y.backward(seed)
    fixture.descriptions[case] = type(model).__name__
    fixture.put(case, {**inputs, "y": y, "seed": seed})
    fixture.put(case, {f"{name}_grad": tensor.grad for name, tensor in inputs.items()})
    fixture.put(f"{case}/state", model.state_dict())
    fixture.put(f"{case}/grad", {name: parameter.grad for name, parameter in model.named_parameters()})


def leaf(length: int, width: int) -> Tensor:
    return torch.randn(BATCH, length, width).double().requires_grad_()


def hidden_padding() -> Tensor:
    return torch.zeros(BATCH, TIME).double().masked_fill(padding(LENGTHS), -torch.inf)


def add_attention(fixture: Fixture, case: str, bias: bool, kdim: int, vdim: int) -> None:
    model = randomised(nn.MultiheadAttention(WIDTH, HEADS, bias=bias, kdim=kdim, vdim=vdim, batch_first=True))
    query, key, value = leaf(QUERIES, WIDTH), leaf(TIME, kdim), leaf(TIME, vdim)
    mask = torch.randn(BATCH, HEADS, QUERIES, TIME).double()
    mask[0, 1, 2, 3] = -torch.inf
    y, _ = model(query, key, value, attn_mask=mask.flatten(0, 1), key_padding_mask=hidden_padding())
    add(fixture, case, model, {"query": query, "key": key, "value": value, "mask": mask, "lengths": LENGTHS}, y)


def add_decoder(fixture: Fixture, case: str, norm_first: bool, causal: bool) -> None:
    layer = nn.TransformerDecoderLayer(WIDTH, HEADS, HIDDEN, dropout=0.0, batch_first=True, norm_first=norm_first)
    model = randomised(layer)
    x, memory, mask = leaf(QUERIES, WIDTH), leaf(TIME, WIDTH), torch.randn(QUERIES, TIME).double()
    future = nn.Transformer.generate_square_subsequent_mask(QUERIES).double() if causal else None
    y = model(x, memory, tgt_mask=future, memory_mask=mask, memory_key_padding_mask=hidden_padding())
    add(fixture, case, model, {"x": x, "memory": memory, "mask": mask, "lengths": LENGTHS}, y)


def add_llama(fixture: Fixture) -> None:
    config = LlamaConfig(
        vocab_size=7,
        hidden_size=16,
        intermediate_size=HIDDEN,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    model = randomised(LlamaForCausalLM(config)).float()
    ids = torch.randint(7, (2, 9))
    add(fixture, "llama", model, {"ids": ids}, model(ids).logits)


if __name__ == "__main__":
    torch.manual_seed(0)
    results = Fixture()
    add_attention(results, "packed", bias=True, kdim=WIDTH, vdim=WIDTH)
    add_attention(results, "separate", bias=False, kdim=3, vdim=5)
    add_decoder(results, "decoder", norm_first=False, causal=False)
    add_decoder(results, "causal_decoder", norm_first=True, causal=True)
    add_llama(results)
    results.save("attention.safetensors")
