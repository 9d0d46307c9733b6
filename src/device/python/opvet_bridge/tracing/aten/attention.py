"""What the fused attention ops compute, and the rule of the CPU's."""

import dataclasses
import enum
import functools
import math
from typing import Any

import torch

from ...building.formulas import matmul
from ...building.values import Value
from ..rules import Call, named, rule
from .indexing import counting
from .layers import transposed
from .reductions import rows_without_entries, softmax_of_rows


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

    def scores(self, products: Value) -> Value:
        scores = products * (1 / math.sqrt(self.q.shape[-1]) if self.scale is None else self.scale)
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

    def logsumexp(self) -> Value | None:
        """Kernels differ in how they pad it, and in what they give for a row that sees no key."""
        if self.call.real_results[1].numel() != math.prod(self.q.shape[:-1]) or self.masked_rows:
            return None
        q, k = self.q.widened(), transposed(self.for_each_head(self.k)).widened()
        products = matmul(q, k)
        return self.scores(products).reduce("logsumexp", [len(q.shape) - 1]).apply("prim.detach")


@rule("_scaled_dot_product_flash_attention_for_cpu")
def attention(call: Call, q: Value, k: Value, v: Value, *arguments: Any, **options: Any) -> tuple[Value, Value | None]:
    given = named(call.op, (q, k, v, *arguments), options)
    causal = Causal.UPPER_LEFT if given["is_causal"] else Causal.NONE
    fused = Attention(call, q, k, v, causal, given["scale"], given["attn_mask"], call.real_options.get("attn_mask"))
    return fused.output(), fused.logsumexp()
