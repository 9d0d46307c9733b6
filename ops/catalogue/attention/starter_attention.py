import numpy as np
from starter_helpers import _log_softmax, _sum_to, _t


def _attention_weights(q: np.ndarray, k: np.ndarray, mask: np.ndarray | None, causal: bool, scale: float) -> np.ndarray:
    scores = scale * (q @ _t(k))
    if mask is not None:
        scores = scores + mask
    if causal:
        scores = np.where(np.tri(q.shape[-2], k.shape[-2], dtype=bool), scores, -np.inf)
    return np.exp(_log_softmax(scores, -1))


def attention(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, mask: np.ndarray | None, *, causal: bool, scale: float | None
) -> np.ndarray:
    scale = max(q.shape[-1], 1) ** -0.5 if scale is None else scale
    return _attention_weights(q, k, mask, causal, scale) @ v


def attention_grad(
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    mask: np.ndarray | None,
    out: np.ndarray,
    d_out: np.ndarray,
    *,
    causal: bool,
    scale: float | None,
) -> tuple:
    scale = max(q.shape[-1], 1) ** -0.5 if scale is None else scale
    weights = _attention_weights(q, k, mask, causal, scale)
    d_weights = d_out @ _t(v)
    d_scores = scale * weights * (d_weights - np.sum(d_weights * weights, axis=-1, keepdims=True))
    d_q, d_k, d_v = d_scores @ k, _t(d_scores) @ q, _t(weights) @ d_out
    return _sum_to(d_q, q.shape), _sum_to(d_k, k.shape), _sum_to(d_v, v.shape), None
