"""A fused optimizer step casts its float32 momentum to the dtype of the parameter before storing it.
https://github.com/databricks/flashoptim/issues/2"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(param, grad, buffer, lr=0.01, momentum=0.9, weight_decay=0.0):
    new = momentum * wide(buffer) + (wide(grad) + weight_decay * wide(param))
    return (wide(param) - lr * new).to(param.dtype), new.to(buffer.dtype)


def kernel(param, grad, buffer, lr=0.01, momentum=0.9, weight_decay=0.0, *, bug):
    p, g, m = wide(param), wide(grad), wide(buffer)
    m = momentum * m + (g + weight_decay * p)
    p = p - lr * m
    # The store converts the value to the dtype of the buffer in any case.
    stored = m.to(param.dtype if bug else buffer.dtype)
    return p.to(param.dtype), stored.to(buffer.dtype)


def arguments(dtype=torch.float32):
    return torch.randn(16, 32, dtype=dtype), torch.randn(16, 32, dtype=dtype), torch.randn(16, 32)


TRIGGER = {"dtype": torch.bfloat16}
