"""A unary op fills a dense but permuted `out` in row-major order. https://github.com/pytorch/pytorch/issues/100764"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(input, out):
    return out.copy_(-input)


def kernel(input, out, *, bug):
    result = (-wide(input)).to(out.dtype).contiguous()
    dense = out.permute(sorted(range(out.ndim), key=out.stride, reverse=True)).is_contiguous()
    if out.is_contiguous() or (bug and dense):
        out.as_strided((out.numel(),), (1,)).copy_(result.flatten())
    else:
        out.copy_(result)
    return out


def arguments(transposed=False):
    return torch.randn(6, 10), torch.zeros(10, 6).t() if transposed else torch.zeros(6, 10)


TRIGGER = {"transposed": True}
