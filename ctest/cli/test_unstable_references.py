"""A measured reference that is itself far off in float32 vouches for no kernel that is as far off in another way."""

import numpy as np
from checking import error_of, failure_of, passes

X = np.random.default_rng(0).standard_normal((32, 64), np.float32)


def unstable_variance(x):
    return (x * x).mean(-1) - x.mean(-1) ** 2


def undecided_in(report):
    return sum(check.get("undecided", 0) for check in report.results[0]["checks"])


def test_a_kernel_that_is_near_either_run_of_the_reference_passes():
    for kernel in unstable_variance, lambda x: x.var(-1):
        assert undecided_in(passes(kernel, unstable_variance, (X + 300,))) == 0


def test_an_entry_that_only_the_error_of_the_reference_excuses_is_undecided():
    def bent(factor):
        return lambda x: x.var(-1) * np.where(np.arange(len(x)) == 5, factor, 1).astype(x.dtype)

    assert undecided_in(passes(bent(1.03), unstable_variance, (X + 300,))) == 1
    failure_of(bent(2), unstable_variance, (X + 300,))
    assert "inconclusive" in error_of(lambda x: x.var(-1, ddof=1), unstable_variance, (X + 300,)).lower()


def test_an_op_that_is_sensitive_to_its_inputs_stays_decided():
    matrix = (1 / np.add.outer(np.arange(1, 6), np.arange(5))).astype(np.float32)

    def by_elimination(x):
        rows = np.hstack([x, np.eye(len(x), dtype=x.dtype)])
        for k in range(len(x)):
            rows[k] /= rows[k, k]
            rows -= np.outer(rows[:, k] * (np.arange(len(x)) != k), rows[k])
        return rows[:, len(x) :]

    assert undecided_in(passes(lambda x: by_elimination(x[::-1, ::-1])[::-1, ::-1], by_elimination, (matrix,))) == 0
