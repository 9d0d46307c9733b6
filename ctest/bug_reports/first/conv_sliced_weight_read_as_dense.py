"""A convolution reads a sliced weight as if it were dense. https://github.com/pytorch/pytorch/issues/18948"""

import torch
import torch.nn.functional as F


def reference(input, weight, bias=None, stride=1, padding=0):
    return F.conv2d(input, weight, bias, stride, padding)


def memory(x, count):
    """The `count` entries that follow the data pointer, with zeros past the allocation."""
    left = x.untyped_storage().nbytes() // x.element_size() - x.storage_offset()
    flat = x.as_strided((min(left, count),), (1,))
    return F.pad(flat, (0, count - len(flat)))


def kernel(input, weight, bias=None, stride=1, padding=0, *, bug):
    if input.dim() == 3:
        return kernel(input[None], weight, bias, stride, padding, bug=bug)[0]
    wide = torch.promote_types(input.dtype, torch.float32)
    filters = memory(weight, weight.numel()).view(weight.shape) if bug else weight.contiguous()
    padded = F.pad(input.to(wide), (padding,) * 4)
    patches = padded.unfold(2, weight.shape[2], stride).unfold(3, weight.shape[3], stride)
    out = torch.einsum("nchwij,ocij->nohw", patches, filters.to(wide))
    if bias is not None:
        out = out + bias.to(wide)[:, None, None]
    return out.to(input.dtype).contiguous()


def arguments(sliced=False):
    if sliced:
        return torch.randn(1, 1, 3, 3)[..., 2:], torch.randn(1, 1, 3, 3)[..., 2:]
    return torch.randn(2, 3, 8, 8), torch.randn(4, 3, 3, 3)


TRIGGER = {"sliced": True}
