"""bitsandbytes' kernels for the CPU."""

import torch
from bitsandbytes import functional as bnb
from torch import Tensor

from .entry import BETA1, BETA2, DECAY, EPS, LR, STEP, Entry, adamw, adamw_arguments, factors_of_depth_one, int8

BLOCK = 64


def scaled_by_block(values: Tensor, absmax: Tensor) -> Tensor:
    return (values.reshape(len(absmax), BLOCK) * absmax[:, None]).reshape(values.shape)


def dequantize_blockwise() -> Entry:
    def kernel(q: Tensor, absmax: Tensor, code: Tensor) -> Tensor:
        return bnb.dequantize_blockwise(q, absmax=absmax, code=code, blocksize=BLOCK)

    def reference(q: Tensor, absmax: Tensor, code: Tensor) -> Tensor:
        return scaled_by_block(code[q.long()], absmax)

    q, state = bnb.quantize_blockwise(torch.randn(6, BLOCK), blocksize=BLOCK)

    def strided_absmax() -> tuple[Tensor, Tensor]:
        ones, absmax = torch.full((2, BLOCK), 255, dtype=torch.uint8), torch.tensor([1.0, 2, 3, 4])[::2]
        return kernel(ones, absmax, state.code), reference(ones, absmax, state.code)

    return Entry(kernel, reference, (q, state.absmax, state.code), confirm=strided_absmax)


def dequantize_4bit() -> Entry:
    code = bnb.get_4bit_type("nf4", "cpu")

    def kernel(packed: Tensor, absmax: Tensor) -> Tensor:
        shape = (packed.shape[0], 2 * packed.shape[1])
        return torch.ops.bitsandbytes.dequantize_4bit(packed, absmax, BLOCK, "nf4", shape, torch.float32)

    def reference(packed: Tensor, absmax: Tensor) -> Tensor:
        nibbles = torch.stack([packed // 16, packed % 16], -1).flatten(1)
        return scaled_by_block(code[nibbles.long()], absmax)

    def strided_bytes() -> tuple[Tensor, Tensor]:
        packed = torch.tensor([255, 0], dtype=torch.uint8).repeat(1, BLOCK // 2)[:, ::2]
        return kernel(packed, torch.ones(1)), reference(packed, torch.ones(1))

    packed, state = bnb.quantize_4bit(torch.randn(6, BLOCK), blocksize=BLOCK, quant_type="nf4")
    return Entry(kernel, reference, (packed.view(6, -1), state.absmax), confirm=strided_bytes)


def int8_vectorwise_quant() -> Entry:
    def reference(x: Tensor) -> tuple[Tensor, Tensor]:
        absmax = x.float().abs().amax(1)
        return (x.float() / absmax[:, None] * 127).round().to(torch.int8), absmax

    return Entry(lambda x: bnb.int8_vectorwise_quant(x)[:2], reference, (torch.randn(6, 40).half(),))


def int8_linear_matmul() -> Entry:
    def long_or_short_sums() -> tuple[Tensor, Tensor]:
        """Without AVX-512 it sums in float32, and with it a sum of one term is left unwritten."""
        row, (a, b) = torch.full((1, 2049), 127, dtype=torch.int8), factors_of_depth_one()
        errors = [bnb.int8_linear_matmul(x, y) - x.int() @ y.int().T for x, y in ((row, row), (a, b.T))]
        return torch.cat(errors, 1), torch.zeros(1, 3).int()

    arguments = int8(24, 32), int8(16, 32)
    return Entry(bnb.int8_linear_matmul, lambda a, b: a.int() @ b.int().T, arguments, confirm=long_or_short_sums)


def int8_mm_dequant() -> Entry:
    def mistyped_constant() -> tuple[Tensor, Tensor]:
        one = torch.ones(1)
        return bnb.int8_mm_dequant(torch.tensor([[127**2]]).int(), one, one, bias=-one.half()), torch.zeros(1).half()

    return Entry(
        lambda sums, rows, columns, bias: bnb.int8_mm_dequant(sums, rows, columns, bias=bias),
        lambda sums, rows, columns, bias: (sums * rows[:, None] * columns / 127**2 + bias).half(),
        (int8(6, 32).int() @ int8(32, 40).int(), torch.rand(6) + 1, torch.rand(40) + 1, torch.randn(40).half()),
        confirm=mistyped_constant,
    )


def optimizer_update_32bit() -> Entry:
    def kernel(p: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> None:
        bnb.optimizer_update_32bit("adam", grad, p, mean, BETA1, EPS, STEP, LR, square, BETA2, weight_decay=DECAY)

    return Entry(kernel, adamw, adamw_arguments())


ENTRIES = [
    dequantize_blockwise,
    dequantize_4bit,
    int8_vectorwise_quant,
    int8_linear_matmul,
    int8_mm_dequant,
    optimizer_update_32bit,
]
