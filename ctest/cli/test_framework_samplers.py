"""PyTorch's samplers as references: with given uniform numbers, and with the backward of a dropout."""

import pytest
from checking import checks_in, failure_of, is_traced, passes

torch = pytest.importorskip("torch")
F = torch.nn.functional

GENERATOR = torch.Generator().manual_seed(0)
X, WEIGHT = torch.randn(4, 16, generator=GENERATOR), torch.randn(16, 3, generator=GENERATOR)
UNIFORMS = torch.rand(4, 16, generator=GENERATOR)


def dropped(x):
    numbers = torch.rand(x.shape, generator=torch.Generator().manual_seed(int(torch.randint(2**31, ()))))
    return torch.where(numbers >= 0.25, x.float() * (4 / 3), 0).to(x.dtype)


class WithNewMask(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return dropped(x)

    @staticmethod
    def backward(_context, cotangent):
        return dropped(cotangent)


def reference(x):
    return F.dropout(x, 0.25)


@pytest.mark.parametrize(
    ("x", "checks"),
    [(X.bfloat16(), ["grad"]), (torch.zeros(1, 1), ["output", "grad"])],
    ids=["bfloat16", "only the gradient is random"],
)
def test_a_dropout_with_its_backward(x, checks):
    assert ("grad", "x") in checks_in(passes(dropped, reference, (x.clone().requires_grad_(),), checks=checks))


@pytest.mark.parametrize("after", [torch.clone, lambda x: x @ WEIGHT], ids=["alone", "before a product"])
def test_a_backward_with_another_mask(after):
    args = (X.clone().requires_grad_(),)
    message = str(
        failure_of(lambda x: after(WithNewMask.apply(x)), lambda x: after(reference(x)), args, checks=["grad"])
    )
    assert "grad x" in message and "different masks" in message


def test_a_kernel_may_be_more_accurate_than_a_reference_in_a_half_type():
    """The gradient of a norm of two entries cancels, and PyTorch rounds its statistics to bfloat16 before that."""

    def fused(x, residual):
        return F.layer_norm(dropped(x.float()) + residual, (2,)).to(x.dtype)

    args = X.reshape(-1, 2).bfloat16().requires_grad_(), 1 + UNIFORMS.reshape(-1, 2).bfloat16()
    passes(fused, lambda x, residual: F.layer_norm(reference(x) + residual, (2,)), args, checks=["grad"])


def test_a_token_that_is_right_by_chance_is_no_pass():
    def sampled(logits):
        return torch.multinomial(logits.softmax(-1), 1)[:, 0]

    assert "entry [0]" in str(failure_of(lambda logits: logits.argmax(-1), sampled, (torch.tensor([[0, 3.0, 0]]),)))


def test_given_uniform_numbers_stay_where_the_reference_takes_their_logarithm():
    def gumbel(logits, uniforms):
        return (logits - (-uniforms.log()).log()).argmax(-1)

    def race(logits, uniforms):
        return (logits.softmax(-1) / -uniforms.log()).argmax(-1)

    assert is_traced(passes(race, gumbel, (X, UNIFORMS), cases=20))
    failure_of(lambda logits, uniforms: race(1.05 * logits, uniforms), gumbel, (X, UNIFORMS), cases=20)
