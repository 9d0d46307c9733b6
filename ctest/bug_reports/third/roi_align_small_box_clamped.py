"""RoIAlign grows boxes to one pixel even with aligned=True. https://github.com/pytorch/vision/pull/2443"""

import torch


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference(input, boxes, output_size, spatial_scale=1.0, sampling_ratio=2, aligned=False):
    def weights(low, high, length):
        size = high - low if aligned else (high - low).clamp(min=1)
        count = output_size * sampling_ratio
        at = low[:, None] + size[:, None] * (torch.arange(count, dtype=low.dtype) + 0.5) / count
        tent = (1 - (at.clamp(0, length - 1)[..., None] - torch.arange(length)).abs()).clamp(min=0)
        return (tent * ((at >= -1) & (at <= length))[..., None]).unflatten(1, (output_size, -1)).mean(2)

    x1, y1, x2, y2 = (wide(boxes[:, 1:].detach()) * spatial_scale - 0.5 * aligned).unbind(1)
    down, across = weights(y1, y2, input.shape[2]), weights(x1, x2, input.shape[3])
    return (down[:, None] @ wide(input)[boxes[:, 0].long()] @ across[:, None].mT).to(input.dtype)


def kernel(input, boxes, output_size, spatial_scale=1.0, sampling_ratio=2, aligned=False, *, bug):
    def sample(image, low, high):
        size = (high - low).clamp(min=1) if bug or not aligned else high - low
        count, length = output_size * sampling_ratio, image.shape[-1]
        at = low + size * (torch.arange(count, dtype=low.dtype) + 0.5) / count
        inside, at = (at >= -1) & (at <= length), at.clamp(0, length - 1)
        first = at.nan_to_num(0).long()
        values = image[..., first] * (1 - (at - first)) + image[..., (first + 1).clamp(max=length - 1)] * (at - first)
        return (values * inside).unflatten(-1, (output_size, -1)).mean(-1).mT

    out = input.new_zeros(len(boxes), input.shape[1], output_size, output_size)
    for i, box in enumerate(wide(boxes.detach())):
        x1, y1, x2, y2 = box[1:] * spatial_scale - 0.5 * aligned
        out[i] = sample(sample(wide(input[int(box[0])]), x1, x2), y1, y2)
    return out


def arguments(size=4.0):
    corner = torch.rand(4, 2) * 4
    boxes = torch.cat([torch.zeros(4, 1), corner, corner + size * (0.5 + torch.rand(4, 2))], 1)
    return torch.randn(1, 3, 10, 10), boxes, 5, 1.0, 2, True


TRIGGER = {"size": 0.3}
