"""torchao's quantisers, integer matmul and optimiser step."""

import torch
from torch import Tensor
from torchao.kernel import intmm
from torchao.optim import adam, quant_utils
from torchao.quantization import quant_primitives

from .entry import BETA1, BETA2, DECAY, EPS, LR, STEP, Entry, adamw, adamw_arguments, factors_of_depth_one, int8


def row_parameters() -> tuple[Tensor, Tensor]:
    """A scale and a zero point for each of six rows."""
    return torch.rand(6) * 0.02 + 0.02, torch.randint(-10, 10, (6,), dtype=torch.int32)


def choose_qparams_affine() -> Entry:
    def kernel(x: Tensor) -> Tensor:
        symmetric = quant_primitives.MappingType.SYMMETRIC
        return quant_primitives.choose_qparams_affine(x, symmetric, (1, x.shape[1]), torch.int8, eps=1e-7)[0]

    def reference(x: Tensor) -> Tensor:
        return (x.abs().amax(1) / 127.5).clamp(min=1e-7)

    def one_column() -> tuple[Tensor, Tensor]:
        x = torch.tensor([[127.5], [255]])
        return kernel(x), reference(x)

    return Entry(kernel, reference, (torch.randn(6, 40),), confirm=one_column)


def quantize_affine() -> Entry:
    return Entry(
        lambda x, scale, zero: quant_primitives.quantize_affine(x, (1, x.shape[1]), scale, zero, torch.int8),
        lambda x, scale, zero: ((x / scale[:, None]).round() + zero[:, None]).clamp(-128, 127).to(torch.int8),
        (torch.randn(6, 40), *row_parameters()),
    )


def dequantize_affine() -> Entry:
    return Entry(
        lambda q, scale, zero: quant_primitives.dequantize_affine(q, (1, q.shape[1]), scale, zero, torch.int8),
        lambda q, scale, zero: (q.float() - zero[:, None]) * scale[:, None],
        (int8(6, 40), *row_parameters()),
    )


def quantize_8bit_with_qmap() -> Entry:
    """A binary search in a sorted table."""
    return Entry(
        quant_utils.quantize_8bit_with_qmap,
        lambda x, table: (x[..., None] - table).abs().argmin(-1).to(torch.uint8),
        (torch.rand(6, 40) * 2 - 1, torch.tensor(quant_utils.create_dynamic_map())),
    )


def int_scaled_matmul() -> Entry:
    def depth_one() -> tuple[Tensor, Tensor]:
        a, b = factors_of_depth_one()
        return intmm.int_scaled_matmul(a, b, torch.ones(1, 1)), a.float() @ b.float()

    return Entry(
        intmm.int_scaled_matmul,
        lambda a, b, scales: (a.int() @ b.int()) * scales,
        (int8(24, 32), int8(32, 16), torch.rand(24, 1)),
        confirm=depth_one,
    )


def single_param_adam() -> Entry:
    def kernel(p: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> None:
        step, lr = torch.tensor(float(STEP)), torch.tensor(LR)
        adam.single_param_adam(p, grad, step, mean, square, None, lr, BETA1, BETA2, DECAY, EPS, True, False)

    return Entry(kernel, adamw, adamw_arguments())


ENTRIES = [
    choose_qparams_affine,
    quantize_affine,
    dequantize_affine,
    quantize_8bit_with_qmap,
    int_scaled_matmul,
    single_param_adam,
]
