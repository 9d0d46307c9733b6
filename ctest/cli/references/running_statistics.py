"""Every way to a batch norm's running statistics. Each takes x [5, 3, 4], and mean, var, weight and bias [3]."""

import torch
import torch.nn.functional as F

FRAMEWORK = "torch"
MOMENTUM, EPS = 0.3, 1e-3
aten = torch.ops.aten


def _on_copies(norm):
    def run(x, mean, var, weight, bias):
        mean, var = mean.detach().clone(), var.detach().clone()
        return norm(x, mean, var, weight, bias), mean, var

    return run


def _layer(kind, shape, **options):
    def run(x, mean, var, weight, bias):
        layer = kind(3, EPS, dtype=weight.dtype, **options)
        for scale in (1, 2):
            out = torch.func.functional_call(layer, {"weight": weight, "bias": bias}, (x * scale).reshape(shape))
        return out, layer.running_mean, layer.running_var

    return run


def _in_one_tensor(x, mean, var, weight, bias):
    state = torch.ones(2, 3, dtype=mean.dtype)
    return F.batch_norm(x, state[0], state[1], weight, bias, True, MOMENTUM, EPS), state[0], state[1]


def _then_for_inference(x, mean, var, weight, bias):
    F.batch_norm(x, mean, var, None, None, True, MOMENTUM, EPS)
    return aten._native_batch_norm_legit_no_training(x, weight, bias, mean, var, MOMENTUM, EPS)[0]


def _in_inference_mode(x, mean, var, weight, bias):
    with torch.inference_mode():
        F.batch_norm(x, mean, var, weight, bias, True, MOMENTUM, EPS)
    return x * weight[:, None]


def _in_float32(x, mean, var, weight, bias):
    mean, var = (one.detach().to(torch.promote_types(x.dtype, torch.float32), copy=True) for one in (mean, var))
    return F.batch_norm(x, mean, var, None, None, True, MOMENTUM, EPS), mean, var


def _functional(op, *options):
    def run(x, mean, var, weight, bias):
        out, *_, mean, var = op(x, weight, bias, mean.detach(), var.detach(), *options, MOMENTUM, EPS)
        return out, mean.detach(), var.detach()

    return run


NORMS = {
    "plain": _on_copies(lambda x, m, v, w, b: F.batch_norm(x, m, v, w, b, True, MOMENTUM, EPS)),
    "legit": _on_copies(lambda x, m, v, w, b: aten._native_batch_norm_legit(x, w, b, m, v, True, MOMENTUM, EPS)[0]),
    "with_update": _on_copies(lambda x, m, v, w, b: aten._batch_norm_with_update(x, w, b, m, v, MOMENTUM, EPS)[0]),
    "instance": _on_copies(lambda x, m, v, w, b: F.instance_norm(x, m, v, w, b, True, MOMENTUM, EPS)),
    "legit_functional": _functional(aten._native_batch_norm_legit_functional, True),
    "legit_functional_for_inference": _functional(aten._native_batch_norm_legit_functional, False),
    "saved": lambda x, m, v, w, b: aten._native_batch_norm_legit(x, w, b, True, MOMENTUM, EPS),
    "layer_1d": _layer(torch.nn.BatchNorm1d, (20, 3)),
    "layer_2d": _layer(torch.nn.BatchNorm2d, (5, 3, 2, 2), momentum=None),
    "instance_layer": _layer(torch.nn.InstanceNorm1d, (5, 3, 4), affine=True, track_running_stats=True),
    "in_one_tensor": _in_one_tensor,
    "then_for_inference": _on_copies(_then_for_inference),
    "in_inference_mode": _on_copies(_in_inference_mode),
    "in_float32": _in_float32,
}
globals().update({f"of_{name}": function for name, function in NORMS.items()})
