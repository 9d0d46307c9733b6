"""The output kernel of chunked gated attention reads a state stored as (V, K) as if it were (K, V).
https://github.com/vllm-project/vllm/pull/40956"""

import torch
import torch.nn.functional as F


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(q, k, v, gate):
    state, out = 0, [wide(v[:, :0])]
    for t in range(q.shape[1]):
        state = state * wide(gate[:, t, :, None]).exp() + wide(k[:, t, :, None]) * wide(v[:, t, None])
        out.append(wide(q[:, t, None]) @ state)
    return torch.cat(out, 1).to(q.dtype)


def kernel(q, k, v, gate, *, bug):
    state, out = None, [wide(v[:, :0])]
    for start in range(0, q.shape[1], 64):
        if state is not None:
            loaded = state.reshape(state.mT.shape) if bug else state.mT
        local, decay = 0, 1
        for t in range(start, min(start + 64, q.shape[1])):
            factor = wide(gate[:, t, None]).exp()
            local, decay = local * factor + wide(v[:, t, :, None]) * wide(k[:, t, None]), decay * factor
            row = wide(q[:, t, None]) @ local.mT
            out.append(row if state is None else row + (wide(q[:, t, None]) * decay) @ loaded)
        # The state between chunks has one row for each value channel.
        state = local if state is None else state * decay + local
    return torch.cat(out, 1).to(q.dtype)


def arguments(length=32):
    q, k, v, gate = (torch.randn(2, length, 8) for _ in range(4))
    return q, k, v, F.logsigmoid(gate) / 8


TRIGGER = {"length": 96}
