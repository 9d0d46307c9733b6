"""A broadcast add wraps the flat row number of its second operand, which is right only for the outermost axes.
https://github.com/ggml-org/llama.cpp/pull/17042"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def repeats(a, b):
    if a.dim() != b.dim() or any(n != m and (m == 0 or n % m) for n, m in zip(a.shape, b.shape)):
        raise ValueError("b must tile a")
    return [n // max(m, 1) for n, m in zip(a.shape, b.shape)]


def reference(a, b):
    return (wide(a) + wide(b).repeat(repeats(a, b))).to(a.dtype)


def kernel(a, b, *, bug):
    repeats(a, b)
    full, small = a.shape or (1,), b.shape or (1,)
    row, count = torch.arange(a.shape[:-1].numel()), b.shape[:-1].numel()
    if bug:
        source = row % max(count, 1)
    else:
        source, step = torch.zeros_like(row), 1
        for n, m in zip(full[-2::-1], small[-2::-1]):
            source, row, step = source + row % max(m, 1) * step, row // max(n, 1), step * m
    column = torch.arange(full[-1]) % max(small[-1], 1)
    other = wide(b).reshape(count, small[-1])[source[:, None], column]
    return (wide(a) + other.reshape(a.shape)).to(a.dtype)


def arguments(repeat=(1, 1, 1, 1)):
    shape = (3, 4, 5, 10)
    return torch.randn([n * r for n, r in zip(shape, repeat)]), torch.randn(shape)


TRIGGER = {"repeat": (1, 1, 2, 1)}
