"""Ops of PyTorch against their traces, which come from opvet's own formulas. Each also fails with a planted fault."""

import pytest
from checking import failure_of, is_traced, passes

torch = pytest.importorskip("torch")
F = torch.nn.functional
aten = torch.ops.aten

INDEX = torch.tensor([3, 0, 3, 1, 3, 0])
STARTS = torch.tensor([0, 2, 2, 5])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def tensors_of(function):
    def results(*arguments):
        given = function(*arguments)
        return tuple(one for one in ([given] if torch.is_tensor(given) else given) if one is not None and one.numel())

    return results


def with_fault(function, place):
    """The largest entry of one result is 0.1% off, 10% in a half type, and by 1 in an integer."""

    def spoiled(*arguments):
        results = list(function(*arguments))
        flat = results[place].flatten().clone()
        at = flat.nan_to_num(0, 0, 0).abs().argmax()
        flat[at] += flat[at] * (0.1 if flat.element_size() == 2 else 0.001) if flat.is_floating_point() else 1
        results[place] = flat.view(results[place].shape)
        return tuple(results)

    return spoiled


def assert_is_judged(function, arguments, **options):
    function = tensors_of(function)
    report = passes(function, function, arguments, **options)
    assert is_traced(report), report.text
    for place in range(len(function(*arguments))):
        assert is_traced(failure_of(with_fault(function, place), function, arguments, checks=["output"]).report)


def with_nan(x):
    return x.where(x > -0.5, torch.nan)


def bag(mode, **options):
    return lambda table: F.embedding_bag(INDEX, table, STARTS, mode=mode, **options)


def sampled(mode, padding, align_corners):
    return lambda x, grid: F.grid_sample(x, grid, mode, padding, align_corners)


def resized(size, mode, **options):
    return lambda x: F.interpolate(x, size, mode=mode, **options)


def ctc(logits):
    labels = torch.tensor([[1, 1, 2], [3, 2, 0], [2, 2, 2]])
    return F.ctc_loss(logits.log_softmax(2), labels, [7, 5, 4], [3, 2, 3], reduction="none", zero_infinity=True)


def reduced_at_index(x, source):
    ways = [(how, include_self) for how in ("prod", "mean", "amax", "amin") for include_self in (False, True)]
    by_index = [x.index_reduce(0, INDEX, source, how, include_self=own) for how, own in ways]
    return torch.stack([*by_index, x.scatter_reduce(0, INDEX.view(3, 2), source[:3], "prod")])


def reduced_segments(x):
    lengths = torch.tensor([2, 1, 3])
    return torch.stack([torch.segment_reduce(x, how, lengths=lengths) for how in ("sum", "mean", "max", "min", "prod")])


# A function and the shapes of its arguments. Its backward ops are judged too.
LAYERS = {
    "convolution": (lambda x, w, b: F.conv2d(x, w, b, (2, 3), (1, 2), (2, 1), 2), (2, 4, 8, 7), (6, 2, 3, 2), (6,)),
    "transposed": (lambda x, w, b: F.conv_transpose1d(x, w, b, 2, 1, 2, 2, 3), (2, 4, 5), (4, 3, 3), (6,)),
    "layer_norm": (lambda x, w, b: torch.native_layer_norm(x, [3, 4], w, b, 1e-5), (5, 3, 4), (3, 4), (3, 4)),
    "group_norm": (lambda x, w, b: torch.native_group_norm(x, w, b, 2, 4, 3, 2, 1e-5), (2, 4, 3), (4,), (4,)),
    "max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1, (1, 2), True, True), (2, 2, 7, 8)),
    "adaptive_max_pool": (lambda x: F.adaptive_max_pool3d(x, (2, 3, 2), True), (2, 5, 4, 3)),
    "avg_pool": (lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), (2, 6, 7)),
    "avg_pool_with_padding": (lambda x: F.avg_pool3d(x, 3, 2, 1, True), (1, 2, 4, 6, 3)),
    "avg_pool_with_divisor": (lambda x: F.avg_pool2d(x, 2, 1, 1, divisor_override=7), (2, 4, 5)),
    "adaptive_avg_pool": (lambda x: F.adaptive_avg_pool2d(x, (3, 7)), (2, 5, 4)),
    "attention": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
        *((1, 4, 6, 8), (1, 2, 7, 8), (1, 2, 7, 8)),
    ),
    "masked_attention": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, INDEX[:, None] > INDEX, scale=0.5),
        *[(2, 1, 6, 4)] * 3,
    ),
    "nearest": (resized((7, 3), "nearest"), (1, 2, 3, 5)),
    "nearest_exact": (resized((4, 5, 2), "nearest-exact"), (1, 2, 3, 2, 5)),
    "bilinear": (resized((9, 4), "bilinear"), (1, 2, 3, 5)),
    "trilinear": (resized((3, 5, 2), "trilinear", align_corners=True), (1, 1, 2, 3, 4)),
    "bicubic": (resized(None, "bicubic", scale_factor=1.7), (1, 2, 4, 5)),
    "antialiased": (resized((3, 9), "bilinear", antialias=True), (1, 2, 11, 5)),
    "antialiased_bicubic": (resized((3, 7), "bicubic", antialias=True, align_corners=True), (1, 1, 11, 5)),
    "grid": (sampled("bilinear", "zeros", False), (2, 2, 4, 5), (2, 3, 4, 2)),
    "bicubic_grid": (sampled("bicubic", "reflection", True), (1, 2, 4, 5), (1, 3, 4, 2)),
    "volume_grid": (sampled("bilinear", "reflection", False), (1, 2, 3, 4, 5), (1, 2, 3, 2, 3)),
    "border_grid": (sampled("bilinear", "border", True), (1, 2, 4, 5), (1, 3, 4, 2)),
    "replication": (lambda x: F.pad(x, (2, -1, 1, 3), "replicate"), (2, 3, 4)),
    "mean_bag": (bag("mean", padding_idx=1), (5, 3)),
    "max_bag": (bag("max"), (5, 3)),
    "weighted_bag": (
        lambda table, w: F.embedding_bag(INDEX, table, STARTS, mode="sum", per_sample_weights=w),
        (5, 3),
        (6,),
    ),
    "embedding": (lambda table: F.embedding(INDEX, table, scale_grad_by_freq=True), (5, 3)),
    "cdist": (lambda x, y: sum(torch.cdist(x, y, p) for p in (0.5, 1, 2, 3, torch.inf)), (2, 4, 3), (5, 3)),
    "pdist": (lambda x: F.pdist(torch.cat([x, x[:1]])), (4, 3)),
    "masked_scatter": (lambda x, source: x.masked_scatter(INDEX > 0, source), (2, 6), (11,)),
    "margin": (lambda x: F.multi_margin_loss(x, INDEX, 2, 0.7, torch.arange(1.0, 5)), (6, 4)),
    "multilabel_margin": (lambda x: F.multilabel_margin_loss(x, torch.tensor([[2, 0, -1, 1], [3, -1, 0, 0]])), (2, 4)),
    "shrinks": (lambda x: F.softshrink(x) + F.hardshrink(x, 0.3), (12,)),
}
FUNCTIONS = {
    "ctc": (ctc, (7, 3, 4)),
    "index_reduce": (reduced_at_index, (5, 2), (6, 2)),
    "segment_reduce": (reduced_segments, (6, 2)),
    "addbmm": (lambda bias, x, y: torch.addbmm(bias, x, y, beta=0.5, alpha=2), (4,), (3, 2, 5), (3, 5, 4)),
    "bilinear_form": (F.bilinear, (2, 3), (2, 4), (5, 3, 4)),
    "put": (lambda x, y: x.put(INDEX - 2, y, accumulate=True).diagonal_scatter(y[:2], 1), (3, 3), (6,)),
    "fmax": (lambda x, y: torch.fmax(with_nan(x), y) + torch.fmin(x, with_nan(y)), (12,), (12,)),
    "nanmedian": (lambda x: with_nan(x).nanmedian(1), (3, 9)),
    "argmin": (lambda x: with_nan(x).argmin(1), (6, 2)),
    "mode": (lambda x: x[:, INDEX[1:]].mode(1).values + x.mode(1).values, (3, 40)),
    "cummin": (lambda x: x.cummin(0), (21, 3)),
    "integer_cummax": (lambda x: (x > 0).int().cummax(0).values, (90,)),
    "logcumsumexp": (lambda x: x.logcumsumexp(1), (2, 21)),
    "nearest_grid": (lambda x, grid: sampled("nearest", "zeros", False)(x, grid.detach()), (1, 2, 4, 5), (1, 3, 4, 2)),
}
WITHOUT_GRADIENT = {
    "angle": (lambda x: with_nan(x).angle(), (30,)),
    "histc": (lambda x: torch.histc(x, 7) + torch.histc(x, 7, -1, 2), (60,)),
    "histogram": (lambda x, w: torch.histogram(x, torch.tensor([-1, 0, 0.5, 3]), weight=w.abs()), (40,), (40,)),
    "density": (lambda x: torch.histogramdd(x, [2, 3], density=True).hist, (40, 2)),
    "unique": (lambda x: x[INDEX].unique(dim=0, return_inverse=True, return_counts=True), (4, 3)),
    "consecutive": (lambda x: x[INDEX.sort().values].unique_consecutive(), (4,)),
    "sorter": (
        lambda x, y: torch.searchsorted(x, y, sorter=x.argsort()) + torch.bucketize(0.5, x.sort().values),
        (9,),
        (5,),
    ),
    "branch": (lambda x: x.exp() if torch.allclose(x, x.t()) or x.equal(-x) else x.sin(), (3, 3)),
}


def arguments_of(shapes, dtype=torch.float32):
    return tuple(torch.randn(shape, dtype=dtype) for shape in shapes)


@pytest.mark.parametrize("name", [*LAYERS, *FUNCTIONS])
def test_an_op_is_judged_with_its_gradient(name):
    function, *shapes = (LAYERS | FUNCTIONS)[name]
    assert_is_judged(function, tuple(one.requires_grad_() for one in arguments_of(shapes)))


@pytest.mark.parametrize("name", WITHOUT_GRADIENT)
def test_an_op_without_a_gradient_is_judged(name):
    function, *shapes = WITHOUT_GRADIENT[name]
    assert_is_judged(function, arguments_of(shapes), checks=["output"])


def backward_calls(function, arguments):
    calls = []

    class Recording(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, arguments=(), options=None):
            if "backward" in op.name():
                calls.append((op, [one.detach() if torch.is_tensor(one) else one for one in arguments], options or {}))
            return op(*arguments, **(options or {}))

    out = tensors_of(function)(*(one.requires_grad_() for one in arguments))[0]
    with Recording():
        out.backward(torch.randn_like(out))
    return calls


def assert_backward_is_judged(function, arguments):
    calls = backward_calls(function, arguments)
    assert calls
    for op, given, options in calls:
        places = [place for place, one in enumerate(given) if torch.is_tensor(one) and one.is_floating_point()]

        def replay(*tensors, op=op, given=given, options=options, places=places):
            return op(*(dict(enumerate(given)) | dict(zip(places, tensors))).values(), **options)

        assert_is_judged(replay, tuple(given[place] for place in places), checks=["output"])


@pytest.mark.parametrize("name", LAYERS)
def test_the_backward_ops_of_a_layer_are_references(name):
    function, *shapes = LAYERS[name]
    assert_backward_is_judged(function, arguments_of(shapes))


@pytest.mark.parametrize("name", ["convolution", "attention", "masked_attention"])
def test_backward_ops_are_references_in_a_half_type(name):
    function, *shapes = LAYERS[name]
    if name == "convolution":  # on a CPU without bfloat16, PyTorch rounds the weight's gradient after each sample
        shapes[0] = (1, *shapes[0][1:])
    assert_backward_is_judged(function, arguments_of(shapes, torch.bfloat16))


def test_the_backward_of_a_layer_norm_may_lose_digits_at_a_large_mean():
    assert_backward_is_judged(lambda x: F.layer_norm(x, [64]), (torch.randn(8, 64) + 100,))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_attention_gives_its_logsumexp_also_for_a_masked_row(dtype):
    mask = (INDEX[:, None] > INDEX).to(dtype).log()

    def attention(q, k, v):
        return aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, attn_mask=mask)

    assert_is_judged(attention, arguments_of([(1, 2, 6, 8)] * 3, dtype), checks=["output"])


def test_a_nearest_resize_follows_the_reference_where_a_result_lies_between_two_entries():
    for length, count, mode in [(2, 41, "nearest-exact"), (26, 44, "nearest"), (14, 46, "nearest")]:
        assert_is_judged(resized(count, mode), (torch.randn(1, 2, length),), checks=["output"])


def test_a_pool_may_name_any_of_equal_maxima_and_no_other_entry():
    x = torch.randn(1, 2, 8, 8).relu()

    def reference(x):
        return F.max_pool2d(x, 2, return_indices=True)

    def with_the_last(x):
        out, indices = reference(x.flip(2, 3))
        return out.flip(2, 3), 63 - indices.flip(2, 3)

    assert not with_the_last(x)[1].equal(reference(x)[1])
    assert is_traced(passes(with_the_last, reference, (x,), checks=["output"]))
    failure_of(lambda x: (reference(x)[0], reference(-x)[1]), reference, (x,), checks=["output"])


def test_a_scan_may_name_any_of_equal_maxima_so_far():
    x = torch.tensor([1.0, 1, 0, 2, 1, 2] * 10)

    def reference(x):
        return x.cummax(0).indices

    assert is_traced(passes(lambda x: reference(x - torch.arange(60) * 1e-3), reference, (x,), checks=["output"]))
    failure_of(lambda x: reference(x).roll(-1), reference, (x,), checks=["output"])  # it looks ahead


def test_a_running_logsumexp_may_be_a_loop_and_may_start_masked():
    def loop(x):
        sums = [x[:, 0]]
        for column in x.t()[1:]:
            sums.append(torch.logaddexp(sums[-1], column))
        return torch.stack(sums, 1)

    x = torch.randn(4, 4000) + 30
    x[0, :5] = -torch.inf
    assert is_traced(passes(loop, lambda x: x.logcumsumexp(1), (x,), checks=["output"]))


def test_the_gradient_of_a_running_logsumexp_may_add_up_each_sign_apart():
    assert_is_judged(lambda x: x.logcumsumexp(0), (torch.randn(5000, requires_grad=True) + 20,))


@pytest.mark.parametrize("scan", [torch.cummin, torch.logcumsumexp])
def test_a_long_scan_is_traced(scan):
    """A table of its prefixes would have 400 million entries."""
    assert_is_judged(lambda x: scan(x, 0), (torch.randn(20_000),), checks=["output"])


SCALER = {"grad_scale": torch.tensor(3.0), "found_inf": torch.tensor(0.0)}
ADAM = {"lr": 0.1, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.2, "eps": 1e-3}
SGD = {"lr": 0.1, "weight_decay": 0.2, "momentum": 0.9, "dampening": 0.1, "maximize": False, "is_first_step": False}
STEPS = [torch.tensor(3.0), torch.tensor(7.0)]
OPTIMISERS = {
    "adam": lambda p, g, m, v: aten._fused_adam(p, g, m, v, [], STEPS, **ADAM, amsgrad=False, maximize=True, **SCALER),
    "adamw": lambda p, g, m, v: aten._fused_adamw(
        p, g, m, v, [v[1], v[0]], STEPS, **ADAM, amsgrad=True, maximize=False
    ),
    "sgd": lambda p, g, m, v: aten._fused_sgd(p, g, m, **SGD, nesterov=True),
    "adagrad": lambda p, g, m, v: aten._fused_adagrad(
        p, g, v, STEPS, lr=0.1, lr_decay=0.3, weight_decay=0.2, eps=1e-3, maximize=False
    ),
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_fused_optimiser_is_judged(name):
    def step(*tensors):
        lists = OPTIMISERS[name](*([part.clone() for part in one] for one in tensors))
        return [torch.stack(one) for one in lists if one]

    assert_is_judged(step, (*arguments_of([(2, 9)] * 3), torch.rand(2, 9)), checks=["output"])


@pytest.mark.parametrize("way", ["composite", "table"])
def test_a_custom_op_is_traced_by_its_decomposition(way):
    def gate(x, y):
        return F.silu(x) * y

    library = torch.library.Library(f"by_{way}", "DEF")
    library.define("gate(Tensor x, Tensor y) -> Tensor")
    library.impl("gate", gate, "CompositeImplicitAutograd" if way == "composite" else "CPU")
    op = getattr(torch.ops, f"by_{way}").gate.default
    if way == "table":
        pytest.importorskip("torch._decomp").register_decomposition(op)(gate)
    assert_is_judged(lambda x, y: op(x, y), arguments_of([(3, 5)] * 2), checks=["output"])


def filled_in_a_loop(x):
    out = torch.zeros_like(x)
    for step in range(1, x.shape[1]):
        out[:, step] = out[:, step - 1] / 2
        out[:, step] += x[:, step] * out[:, 0].clone().cos()
    return out


def test_a_loop_over_views_is_traced_at_the_cost_of_its_views():
    """With the whole tensor for each write, or for the gradient of each read, these would have too many entries."""
    x = torch.randn(2, 800, 128)
    assert is_traced(passes(filled_in_a_loop, filled_in_a_loop, (x[:, :400].repeat(1, 1, 2),), checks=["output"]))
    assert is_traced(passes(lambda x: x.sum(1), lambda x: sum(x.unbind(1)), (x.requires_grad_(),)))
    assert_is_judged(filled_in_a_loop, (torch.randn(2, 9, 3, requires_grad=True),))


def test_writes_that_overlap_are_read_back_in_part_and_in_whole():
    def reference(x):
        out = x.t().clone()
        reads = []
        for step in range(7):
            out[step : step + 2, 1::2] = x[:3, step].sin() * out[-1, ::2].clone()
            reads += [out[step + 1, 3::2], out[step, 1], x[step % 6, :4].exp()]
        return torch.cat([one.flatten() for one in (*reads, out[2:4], out.view(torch.int32)[-1] > 0, out)])

    assert_is_judged(reference, (torch.randn(6, 9, requires_grad=True),))


def test_a_wrong_gradient_of_one_view_in_a_loop_fails():
    def summed(x, dropped=None):
        return sum((step + 1) * (x[:, step].detach() if step == dropped else x[:, step]) for step in range(0, 20, 2))

    arguments = (torch.randn(3, 20, requires_grad=True),)
    assert is_traced(passes(lambda x: summed(x), lambda x: summed(x), arguments))
    assert "3 of 60 entries" in str(failure_of(lambda x: summed(x, 8), lambda x: summed(x), arguments))


@pytest.mark.parametrize("way", ["foreach", "fused"])
@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD", "Adagrad"])
def test_the_steps_of_an_optimiser_are_judged(name, way):
    def steps(start, gradients):
        parameters = [one.clone() for one in start]
        optimiser = getattr(torch.optim, name)(parameters, lr=0.1, weight_decay=0.2, **{way: True})
        for of_step in gradients:
            for parameter, gradient in zip(parameters, of_step):
                parameter.grad = gradient.clone()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            optimiser.step()
        return parameters

    assert_is_judged(steps, arguments_of([(2, 9), (2, 2, 9)]), checks=["output"])


def test_ops_on_lists_are_judged_with_their_gradient():
    def reference(x, y):
        parts = torch._foreach_addcmul([x, y], [y, x], torch._foreach_sin([x, y]), 0.5)
        torch._foreach_mul_(parts, [2.0, 3.0])
        return *parts, *torch._foreach_norm(parts)

    assert_is_judged(reference, tuple(one.requires_grad_() for one in arguments_of([(5,)] * 2)))


def test_a_decomposition_may_cast_by_a_primitive():
    assert_is_judged(lambda x: x.renorm(2, 0, 1), arguments_of([(3, 5)], torch.bfloat16), checks=["output"])
