"""A lookup in a table of embeddings touches few of its rows. Without the others, it is a small call."""

import dataclasses

import torch

from .call import Call, is_plain

aten = torch.ops.aten
# Below so many entries of a table, the whole call costs little.
LEAST_ENTRIES_OF_TABLE = 1 << 16
NO_PADDING = -1


def is_large(table: torch.Tensor) -> bool:
    return is_plain(table) and table.ndim == 2 and table.numel() >= LEAST_ENTRIES_OF_TABLE


def without_idle_rows(call: Call) -> Call | None:
    """A call that is right if and only if this one is. None for another op."""
    if call.formula is aten.embedding.default and is_large(call.args[0]):
        table, indices = call.args[:2]
        rows, places = indices.cpu().unique(return_inverse=True)
        return dataclasses.replace(call, args=(table.detach().cpu()[rows], places), kwargs={})
    if call.formula is aten.embedding_dense_backward.default and is_large(call.returned):
        cotangent, indices, count, padding, scales = call.args
        gradient, indices = call.returned.cpu(), indices.cpu().long()
        if len(gradient) != count:
            return None
        # A row that is not all zeros stays, whether an index names it or not.
        rows = torch.cat([indices.flatten(), gradient.any(1).nonzero().flatten()]).unique()
        padding = rows.tolist().index(padding) if padding in rows else NO_PADDING
        args = (cotangent.cpu(), torch.searchsorted(rows, indices.contiguous()), len(rows), padding, scales)
        return dataclasses.replace(call, args=args, returned=gradient[rows])
    return None
