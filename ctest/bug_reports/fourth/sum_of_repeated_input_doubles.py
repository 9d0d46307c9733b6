"""Sum keeps its running total under the name of an input, so an input given several times doubles at each step.
https://github.com/apache/tvm/issues/12305"""

import itertools

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(a, b, c):
    return (wide(a) + wide(b) + wide(c)).to(a.dtype)


def kernel(a, b, c, *, bug):
    names = [id(t) for t in (a, b, c)] if bug else [0, 1, 2]
    table = {name: wide(t) for name, t in zip(names, (a, b, c))}
    for before, name in itertools.pairwise(names):
        table[name] = table[before] + table[name]
    return table[names[-1]].to(a.dtype)


def arguments(same=False):
    a, b, c = (torch.randn(2, 3, 8) for _ in range(3))
    return (a, a, a) if same else (a, b, c)


TRIGGER = {"same": True}
