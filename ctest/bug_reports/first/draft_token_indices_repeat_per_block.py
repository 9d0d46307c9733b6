"""Each block of a request gets the indices of its first block. https://github.com/vllm-project/vllm/issues/15908"""

import torch

BLOCK = 1024


def reference(cu_query_lens, num_rejected_tokens):
    starts, ends = cu_query_lens[:-1].tolist(), (cu_query_lens[1:] - num_rejected_tokens).tolist()
    indices = [index for start, end in zip(starts, ends) for index in range(start, end)]
    return torch.tensor(indices, dtype=cu_query_lens.dtype)


def kernel(cu_query_lens, num_rejected_tokens, *, bug):
    counts = (cu_query_lens.diff() - num_rejected_tokens).clamp(min=0).tolist()
    out, position = torch.zeros(sum(counts), dtype=cu_query_lens.dtype), 0
    for first, count in zip(cu_query_lens.tolist(), counts):
        for block in range(0, count, BLOCK):
            lanes = torch.arange(min(BLOCK, count - block))
            out[position + block + lanes] = (first + lanes + (0 if bug else block)).to(out.dtype)
        position += count
    return out


def arguments(longest=7):
    lengths = torch.tensor([0, 4, longest, 5])
    return lengths.cumsum(0).int(), torch.tensor([1, 3, 2], dtype=torch.int32)


TRIGGER = {"longest": 1500}
