"""The step function gives 1 at zero. https://github.com/ggml-org/llama.cpp/issues/25027"""

import torch


def reference(x):
    return (x > 0).to(x.dtype)


def kernel(x, *, bug):
    groups = [group >= 0 if bug else group > 0 for group in x.flatten().split(512)]
    return torch.cat(groups).to(x.dtype).view(x.shape)


def arguments(rectified=False):
    x = torch.randn(2, 2, 2, 128)
    return (x.relu() if rectified else x,)


TRIGGER = {"rectified": True}
