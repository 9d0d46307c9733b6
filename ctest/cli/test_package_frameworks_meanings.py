"""The variants of `opvet.check` keep what an argument means, and no more than that."""

import pytest
from checking import passes

torch = pytest.importorskip("torch")


def variants_of(*arguments, cases=40):
    """The first call that the kernel gets at each shape. Later ones belong to guards, which scale the inputs."""
    seen = {}

    def reference(*tensors):
        assert [tensor.ndim for tensor in tensors] == [argument.ndim for argument in arguments]
        return [tensor.clone() for tensor in tensors]

    def kernel(*tensors):
        seen.setdefault(tuple(tensor.shape for tensor in tensors), reference(*tensors))
        return reference(*tensors)

    report = passes(kernel, reference, arguments, cases=cases)
    return [call for call in seen.values() if all(tensor.numel() for tensor in call)], report


def is_one(totals):
    return torch.allclose(totals.float(), torch.ones(()), atol=0.02)


def is_sorted(x, axis=-1):
    return torch.equal(x, x.sort(axis).values)


def padding():
    return torch.arange(12) < torch.tensor([[5], [12], [8], [3]])


def sparse_mask():
    return (torch.rand(6, 9) < 0.3).index_fill(1, torch.tensor([2]), True)


def hiding(mask, value):
    return torch.zeros(mask.shape).masked_fill(~mask, value)


def causal(rows, columns):
    return torch.ones(rows, columns, dtype=torch.bool).tril(columns - rows)


def in_blocks(x):
    rows = torch.arange(x.shape[-3])[:, None, None] % x.shape[-1]
    return x.masked_fill(rows <= torch.arange(x.shape[-1]), 0)


MEANINGS = {
    "sorted": (lambda: torch.randn(9).sort().values, is_sorted),
    "falling along an inner axis": (lambda: -torch.rand(2, 9, 3).cumsum(1), lambda x: is_sorted(-x, -2)),
    "sorted integers": (lambda: torch.randint(50, (3, 9)).sort().values, is_sorted),
    "a code book": (lambda: torch.randn(256).sort().values, lambda x: x.shape == (256,) and is_sorted(x)),
    "probabilities": (lambda: torch.randn(4, 9).softmax(-1), lambda x: is_one(x.sum(-1)) and x.min() >= 0),
    "half probabilities of columns": (lambda: torch.randn(7, 4).softmax(0).bfloat16(), lambda x: is_one(x.sum(-2))),
    "log-probabilities": (lambda: torch.randn(4, 9).log_softmax(-1), lambda x: is_one(x.exp().sum(-1))),
    "one-hot": (lambda: torch.eye(9)[[3, 1, 1, 7]], lambda x: is_one(x.sum(-1)) and is_one(x.amax(-1))),
    "unit norm": (lambda: torch.nn.functional.normalize(torch.randn(4, 9)), lambda x: is_one(x.norm(dim=-1))),
    "a mask": (sparse_mask, lambda x: x.any(-1).all()),
    "a mask that hides where it is true": (lambda: ~sparse_mask(), lambda x: (~x).any(-1).all()),
    "padding": (padding, lambda x: x[..., 0].all() and is_sorted(~x)),
    "an added mask": (lambda: hiding(sparse_mask(), -1e9), lambda x: (x == 0).any(-1).all() and (x * (x + 1e9) == 0).all()),
    "a causal mask": (lambda: hiding(causal(6, 6), -torch.inf), lambda x: (x == hiding(causal(*x.shape), -torch.inf)).all()),
    "a causal mask after a cache": (lambda: causal(5, 9), lambda x: torch.equal(x, causal(*x.shape))),
    "lower": (lambda: torch.randn(2, 5, 5).tril(), lambda x: (x.triu(1) == 0).all()),
    "unit upper": (lambda: torch.randn(5, 5).triu(1) + torch.eye(5), lambda x: (x.tril() == torch.eye(len(x))).all()),
    "triangular blocks": (lambda: in_blocks(torch.randn(8, 3, 4)), lambda x: ((x != 0) == in_blocks(x != 0)).all()),
    "halves": (lambda: torch.randn(5, 3).repeat(1, 2), lambda x: torch.equal(*(x.view(torch.int32).chunk(2, -1)))),
    "pairs": (lambda: torch.randn(5, 3).repeat_interleave(2, -1), lambda x: torch.equal(*(x.view(torch.int32)[..., i::2] for i in (0, 1)))),
}  # fmt: skip


@pytest.mark.parametrize("make, holds", MEANINGS.values(), ids=MEANINGS)
def test_a_meaning_is_kept_and_told(make, holds):
    torch.manual_seed(0)
    calls, report = variants_of(make(), torch.randn(17))
    assert len(calls) > 10 and all(holds(x) for x, _ in calls)
    assert any(phrase.startswith("arg0 other than ") for phrase in report.json["never_reached"])


def test_a_cosine_stays_beside_its_sine():
    angles = (torch.arange(7.0)[:, None] * 0.3 ** torch.arange(4.0)).repeat(1, 2)
    calls, _ = variants_of(angles.cos(), angles.sin())
    assert len(calls) > 10
    assert all(is_one(cos**2 + sin**2) and torch.equal(*sin.chunk(2, -1)) for cos, sin in calls)


def test_a_factor_stays_solvable():
    torch.manual_seed(0)
    calls, _ = variants_of(torch.randn(6, 6).tril(-1) / 4 + torch.eye(6))
    finite = [x.double() for (x,) in calls if x.isfinite().all()]
    assert max(map(len, finite)) > 60 and all(torch.linalg.inv(x).abs().max() < 100 for x in finite)


def test_an_axis_exists_though_the_reference_takes_any():
    axes = []

    def total(x, start_dim):
        return x.sum(start_dim % x.ndim)

    def kernel(x, start_dim):
        axes.append((start_dim, x.ndim))
        return total(x, start_dim)

    passes(kernel, total, (torch.randn(3, 4, 5), 2), cases=30)
    assert len(set(axes)) > 4 and all(-rank <= axis < rank for axis, rank in axes)


@pytest.mark.parametrize("seed", range(12))
def test_random_and_counted_values_mean_nothing(seed):
    torch.manual_seed(seed)
    shape = [(3, 4), (5, 5), (2, 3, 8), (7,)][seed % 4]
    counted = torch.arange(12.0).reshape(3, 4)
    plain = [torch.randn(shape), torch.rand(shape).bfloat16(), torch.randn(shape).relu(), torch.randint(5, shape)]
    _, report = variants_of(*plain, counted, torch.eye(6), torch.ones(shape), cases=1)
    assert not [phrase for phrase in report.json.get("never_reached", []) if "other than" in phrase]
