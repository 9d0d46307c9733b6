"""A constant B is folded into C, so the last state lacks it. https://github.com/state-spaces/mamba/pull/371"""

import torch


def at(matrix, step):
    """B and C are (dim, dstate), or (batch, dstate, length) when they vary."""
    return matrix if matrix.ndim == 2 else matrix[:, None, :, step]


def reference(u, delta, A, B, C, D=None, return_last_state=False):
    dtype = u.dtype
    u, delta, A, B, C = (t.float() for t in (u, delta, A, B, C))
    state, ys = torch.zeros(len(u), *A.shape), []
    for t in range(u.shape[-1]):
        dt, x = delta[..., t, None], u[..., t, None]
        state = torch.exp(dt * A) * state + dt * x * at(B, t)
        ys.append((state * at(C, t)).sum(-1))
    y = torch.stack(ys, -1)
    if D is not None:
        y = y + u * D.float()[:, None]
    return (y.to(dtype), state) if return_last_state else y.to(dtype)


def kernel(u, delta, A, B, C, D=None, return_last_state=False, *, bug):
    dtype = u.dtype
    u, delta, A, B, C = (t.float() for t in (u, delta, A, B, C))
    constant = B.ndim == 2
    decay, drive = (delta[..., None] * A[:, None]).exp(), (delta * u)[..., None]
    state, ys = torch.zeros(len(u), *A.shape), []
    for t in range(u.shape[-1]):
        state = decay[:, :, t] * state + (drive[:, :, t] if constant else drive[:, :, t] * at(B, t))
        ys.append((state * (at(B, t) * at(C, t) if constant else at(C, t))).sum(-1))
    y = torch.stack(ys, -1)
    if D is not None:
        y = y + u * D.float()[:, None]
    if constant and not bug:
        state = state * B
    return (y.to(dtype), state) if return_last_state else y.to(dtype)


def arguments(variable_b=True):
    u, delta, A = torch.randn(2, 4, 32), 0.5 * torch.rand(2, 4, 32), -0.5 * torch.rand(4, 8)
    B = torch.randn(2, 8, 32) if variable_b else torch.randn(4, 8)
    return u, delta, A, B, torch.randn(2, 8, 32), torch.randn(4), True


TRIGGER = {"variable_b": False}
