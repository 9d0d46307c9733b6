"""What the fused attention ops compute, and the rules of the CPU's."""

import dataclasses
import enum
import functools
import math
from typing import Any

import torch

from ...arrays import name_of_dtype
from ...building.formulas import matmul
from ...building.linalg import transposed
from ...building.values import Value
from ..rules import Call, named, rule
from .indexing import counting
from .reductions import rows_without_entries, softmax_of_rows

# For half types PyTorch takes a fast exp, which is off by up to 1e-4, even at the largest score of a row. That is this
# share of a rounding to float16, of any power that float16 does not hold exactly.
SHARE_OF_FAST_EXP = 0.25
INEXACT_POWER = 0.7


class Causal(enum.Enum):
    """The corner of the scores in which the diagonal of the mask ends. The numbers are those of PyTorch."""

    NONE = 0
    UPPER_LEFT = 1
    LOWER_RIGHT = 2


@dataclasses.dataclass
class Attention:
    """Its tensors end in the axes of heads, positions and features."""

    call: Call
    q: Value
    k: Value
    v: Value
    causal: Causal
    scale: float | None
    bias: Value | None
    real_bias: torch.Tensor | None

    def for_each_head(self, x: Value) -> Value:
        """A group of neighbouring heads may share its keys and values."""
        *batch, heads, length, width = x.shape
        groups = x.reshape([*batch, heads, 1, length, width])
        groups = groups.expand([*batch, heads, self.q.shape[-3] // heads, length, width])
        return groups.reshape([*batch, self.q.shape[-3], length, width])

    def last_keys(self) -> torch.Tensor:
        """A column with the last key that each row sees under the causal mask."""
        rows, columns = self.q.shape[-2], self.k.shape[-2]
        return counting(rows)[:, None] + (columns - rows if self.causal is Causal.LOWER_RIGHT else 0)

    def is_upper_left(self) -> bool:
        is_square = self.q.shape[-2] == self.k.shape[-2]
        return self.causal is Causal.UPPER_LEFT or (self.causal is Causal.LOWER_RIGHT and is_square)

    @functools.cached_property
    def masked_rows(self) -> Value | None:
        if self.causal is Causal.NONE:
            return None if self.real_bias is None else rows_without_entries(self.call, self.real_bias, -1)
        # Without a bias, the first key tells whether a row sees any.
        bias = torch.zeros(1, device="cpu") if self.real_bias is None else self.real_bias.cpu()
        is_visible = counting(bias.shape[-1]) <= self.last_keys()
        return rows_without_entries(self.call, bias.where(is_visible, -math.inf), -1)

    def with_causal_mask(self, scores: Value) -> Value:
        if self.causal is Causal.NONE:
            return scores
        keys, last_keys = map(self.call.graph.constant, (counting(self.k.shape[-2]), self.last_keys()))
        return keys.compare("less_equal", last_keys).where(scores, -math.inf)

    @property
    def factor(self) -> float:
        return 1 / math.sqrt(self.q.shape[-1]) if self.scale is None else self.scale

    def scores(self, products: Value) -> Value:
        scores = products * self.factor
        return self.with_causal_mask(scores + self.bias if self.bias else scores)

    def output(self) -> Value:
        """A row that sees no key is zero."""
        q, k, v = self.q, self.for_each_head(self.k), self.for_each_head(self.v)
        masked = self.masked_rows
        if self.bias and self.bias.has_gradient:  # the catalogue's op has none for its mask
            q, k, v = q.widened(), k.widened(), v.widened()
            return matmul(softmax_of_rows(self.scores(matmul(q, transposed(k))), "softmax", -1, masked, 0), v)
        mask = self.bias and self.bias.to(q.dtype)
        if self.causal is Causal.LOWER_RIGHT and not self.is_upper_left():
            mask = self.with_causal_mask(mask or self.call.selected(0))
        mask = masked.where(self.call.selected(0), mask) if masked and mask else mask
        attrs = {"causal": self.is_upper_left(), "scale": self.scale}
        out = self.call.graph.emit("attention", [q, k, v, mask], (*q.shape[:-1], v.shape[-1]), q.dtype, **attrs)
        return masked.where(self.call.selected(0), out) if masked else out

    def logsumexp(self, of_masked: float | None = None) -> Value | None:
        """Kernels differ in how they pad it, and in what they give for a row that sees no key."""
        masked = self.masked_rows
        if self.call.real_results[1].numel() != math.prod(self.q.shape[:-1]) or (masked and of_masked is None):
            return None
        scores, axes = self.wide_scores().apply("prim.detach"), [len(self.q.shape) - 1]
        if self.q.is_half:  # a kernel may add up the powers as it has rounded them for the product with v
            peak = scores.reduce("max", axes)
            sums = self.stored((scores - peak).apply("exp")).reduce("sum", axes).apply("log") + peak
            power = self.call.graph.as_value(INEXACT_POWER, sums.dtype).expand(sums.shape)
            sums = sums + (power.apply("prim.may_round", to="float16") / power).apply("log") * SHARE_OF_FAST_EXP
        else:
            sums = scores.reduce("logsumexp", axes)
        return masked.where(self.call.graph.as_value(of_masked or 0, sums.dtype), sums) if masked else sums

    def wide_scores(self) -> Value:
        return self.scores(matmul(self.q.widened(), transposed(self.for_each_head(self.k)).widened()))

    def over_shared_heads(self, terms: Value, like: Value) -> Value:
        """The adjoint of `for_each_head`."""
        if terms.shape == like.shape:
            return terms
        *batch, heads, length, width = like.shape
        groups = terms.reshape([*batch, heads, self.q.shape[-3] // heads, length, width])
        return self.stored(groups).reduce("sum", [len(batch) + 1]).reshape(like.shape)

    def stored(self, x: Value) -> Value:
        return x.apply("prim.may_round", to=name_of_dtype(self.q.dtype)) if self.q.is_half else x

    def gradients(self, d: Value, out: Value, logsumexp: Value) -> tuple[Value, Value, Value, Value]:
        """Of q, k, v and the scores, from the results of the forward as they were stored."""
        q, k, v, d = (one.widened() for one in (self.q, self.for_each_head(self.k), self.for_each_head(self.v), d))
        logsumexp = logsumexp.reshape((*q.shape[:-1], 1))
        if self.masked_rows:  # kernels differ in what they store for such a row, whose weights are zero
            logsumexp = self.masked_rows.where(self.call.graph.as_value(0, logsumexp.dtype), logsumexp)
        weights = (self.wide_scores() - logsumexp).apply("exp")
        # The terms get a rounding each, since a kernel may take them from the output as it was before it was stored.
        common = self.stored(d * out).reduce("sum", [len(d.shape) - 1])
        d_scores = self.stored(weights * (matmul(d, transposed(v)) - common))
        d_k, d_v = matmul(transposed(d_scores), q) * self.factor, matmul(transposed(self.stored(weights)), d)
        return (
            matmul(d_scores, k) * self.factor,
            self.over_shared_heads(d_k, self.k),
            self.over_shared_heads(d_v, self.v),
            d_scores,
        )


def attention_on_cpu(call: Call, given: dict[str, Any]) -> Attention:
    causal = Causal.UPPER_LEFT if given["is_causal"] else Causal.NONE
    q, k, v = (given[name] for name in ("query", "key", "value"))
    return Attention(call, q, k, v, causal, given["scale"], given["attn_mask"], call.real_options.get("attn_mask"))


@rule("_scaled_dot_product_flash_attention_for_cpu")
def attention(call: Call, *arguments: Any, **options: Any) -> tuple[Value, Value | None]:
    fused = attention_on_cpu(call, named(call.op, arguments, options))
    return fused.output(), fused.logsumexp(of_masked=0)


@rule("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(call: Call, *arguments: Any, **options: Any) -> tuple[Value, Value, Value]:
    given = named(call.op, arguments, options)
    return attention_on_cpu(call, given).gradients(given["grad_out"], given["out"], given["logsumexp"])[:3]
