"""A wrapper converts its output buffer to int64, so the kernel fills a temporary and the buffer stays unwritten.
https://github.com/vllm-project/vllm/issues/55005"""

import torch


def reference(x, cu_num_tokens, replace_from=0, replace_to=0):
    counts = cu_num_tokens.diff(prepend=cu_num_tokens.new_zeros(1))
    return x.masked_fill(x == replace_from, replace_to).repeat_interleave(counts, 0)


def kernel(x, cu_num_tokens, replace_from=0, replace_to=0, *, bug):
    ends = cu_num_tokens.tolist()
    if x.dim() != 1 or len(x) != len(ends):
        raise ValueError("expected one value and one end for each request")
    # Fresh pages hold zeros.
    out = x.new_zeros(ends[-1] if ends else 0)
    target, source = (out.long(), x.long()) if bug else (out, x)
    source = source.masked_fill(source == replace_from, replace_to)
    for request, (start, end) in enumerate(zip([0] + ends, ends)):
        target[start:end] = source[request]
    return out


def arguments(dtype=torch.int64):
    return (torch.rand(4) * 50).to(dtype), torch.tensor([2, 5, 6, 10]), 0, 1


TRIGGER = {"dtype": torch.float32}
