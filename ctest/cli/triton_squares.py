"""A Triton kernel that squares rows, each in one block of at most `most` entries."""

import torch
import triton
import triton.language as tl


@triton.jit
def squared(x):
    return x * x


@triton.heuristics({"BLOCK": lambda arguments: min(triton.next_power_of_2(arguments["width"]), arguments["most"])})
@triton.jit
def square_rows(xs, outs, width, most, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = tl.program_id(0) * width
    tl.store(outs + row + at, squared(tl.load(xs + row + at, at < width)), at < width)


def square(x, most=2**20):
    rows = x.reshape(-1, x.shape[-1]).contiguous()
    out = torch.zeros_like(rows)
    square_rows[(len(rows),)](rows, out, rows.shape[1], most)
    return out.view(x.shape)
