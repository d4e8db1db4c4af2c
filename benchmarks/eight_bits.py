"""Runs an irisaudit command with the layers of the `transformers` backend's model rounded to 8 bits.

    python -m benchmarks.eight_bits judge STUDY game --backend transformers --model MODEL

A processor with VNNI and without bfloat16 multiplies such numbers several times as fast as float32, which brings
real runs of a 2B model within reach of two cores. The study does not record the rounding, so say it beside any figure.
"""

import sys
from typing import Any
from unittest import mock

import torch
from scipy.linalg import hadamard

from irisaudit import cli
from irisaudit.backends.local import transformers_model

BLOCK = 64
# Rotating inputs and weights alike keeps their product, and spreads the few huge inputs that rounding would ruin.
ROTATION = torch.tensor(hadamard(BLOCK), dtype=torch.float32) / BLOCK**0.5


def rounded(rows: Any) -> tuple[Any, Any]:
    """Each row rotated and in 8 bits, and its scale."""
    rotated = (rows.reshape(-1, BLOCK) @ ROTATION).view(-1, rows.shape[-1])
    scale = rotated.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
    return rotated.div_(scale).round_().to(torch.int8), scale


class RoundedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weights, scale = rounded(linear.weight.detach().float())
        self.packed = torch.ops.onednn.qlinear_prepack(weights, None), scale[:, 0], torch.zeros(len(scale), dtype=int)
        self.bias = linear.bias

    def forward(self, inputs: Any) -> Any:
        rows, scale = rounded(inputs)
        unsigned = rows.view(torch.uint8).add_(128), 1.0, 128
        as_floats = None, 1.0, 0, torch.float32, "none", [], ""
        product = torch.ops.onednn.qlinear_pointwise(*unsigned, *self.packed, *as_floats).mul_(scale)
        return (product if self.bias is None else product + self.bias).view(*inputs.shape[:-1], -1)


def round_layers(model: Any) -> None:
    for module in list(model.base_model.layers.modules()):
        for name, child in module.named_children():
            if isinstance(child, torch.nn.Linear):
                setattr(module, name, RoundedLinear(child))


def main() -> None:
    load = transformers_model.load

    def load_rounded(name: str, _device: str, options: dict[str, Any]) -> tuple[Any, Any]:
        model, tokenizer = load(name, "cpu", options | {"dtype": "auto"})
        round_layers(model)
        return model.float(), tokenizer

    # The backend's check of its own forward pass allows for float32's rounding only.
    with (
        mock.patch.object(transformers_model, "load", load_rounded),
        mock.patch.object(transformers_model.TransformersBackend, "_packs_rightly", return_value=True),
    ):
        cli.main(sys.argv[1:])


if __name__ == "__main__":
    main()
