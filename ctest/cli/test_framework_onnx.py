"""An ONNX model as a reference: a sample of ONNX's node tests, what real exports hold, and what is said of bad input."""

import runpy

import numpy as np
import pytest
from checking import error_of, failure_of, is_traced, passes
from conftest import SOURCE

onnx = pytest.importorskip("onnx")
SCORE = runpy.run_path(str(SOURCE / "scripts/score_onnx.py"))

SAMPLE = """
    argmax_keepdims_example_select_last_index attention_4d_causal averagepool_2d_ceil basic_conv_with_padding
    batchnorm_epsilon_training_mode cast_FLOAT_to_FLOAT8E4M3FN cast_FLOAT_to_INT4 cast_e8m0_FLOAT_to_FLOAT8E8M0 clip
    col2im_pads compress_1 conv_with_autopad_same convinteger_with_padding convtranspose_pads cumsum_1d_reverse_exclusive
    dequantizelinear_blocked det_nd dynamicquantizelinear einsum_batch_diagonal einsum_batch_matmul gather_negative_indices
    gathernd_example_float32 gelu_tanh_2 gemm_all_attributes gridsample_reflection_padding gru_seq_length hardmax_one_hot
    if instancenorm_epsilon layer_normalization_3d_axis1_epsilon loop11 lppool_2d_pads lrn lstm_with_peepholes
    matmulinteger maxpool_with_argmax_2d_precomputed_strides maxunpool_export_without_output_shape mod_mixed_sign_float32
    onehot_with_axis pow_bcast_array qlinearconv qlinearmatmul_3D_int8_float32 quantizelinear_axis quantizelinear_e4m3fn
    range_float_type_positive_delta reduce_l2_keep_dims_random reflect_pad resize_downsample_scales_cubic_antialias
    resize_tf_crop_and_resize resize_upsample_sizes_nearest scan9_sum scatternd_max sce_mean_weight_ii simple_rnn_batchwise
    slice_neg_steps split_variable_parts_2d_opset18 top_k_same_values_2d unique_not_sorted_without_axis
    deform_conv_with_mask_bias constant dft_irfft roialign_mode_max
"""


@pytest.fixture(scope="module")
def node_tests():
    return {test.name.removeprefix("test_"): test for test in SCORE["numeric_tests"]()}


@pytest.mark.parametrize("name", SAMPLE.split())
def test_a_stored_output_passes_and_an_altered_one_fails(node_tests, name):
    assert SCORE["outcome_of"](node_tests[name]) == ("right", "")


def model_of(text, opset=21, **weights):
    imports = f'"": {opset}, "com.microsoft": 1, "mine": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> model {text}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(one), name) for name, one in weights.items())
    return model


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def halved(x):
    while np.abs(x).max() > 0.3:
        x = x / 2
    return x


def recurrence(x):
    """Rows of the lengths 4 and 2."""
    state, states = np.zeros((2, 3), np.float32), []
    for time, rows in enumerate(x):
        is_running = np.array([[True], [time < 2]])
        state = np.where(is_running, np.maximum(rows @ W[:3, :3].T + state @ W[3:, :3].T, 0), state)
        states.append(state * is_running)
    return np.stack(states)[:, None]


def quantised(x, step):
    return np.rint(x / np.float32(step)).clip(-128, 127)


X, W = normal(4, 6), normal(6, 6, seed=1)
CODES = np.random.default_rng(0).integers(0, 16, (5, 32), np.uint8)
TO_Y = "(float[n, 6] x) => (y)"
# A model, a kernel that is written apart from it, and the input.
EXPORTS = {
    "dynamic_shape": (
        model_of(f"""{TO_Y} <int64[1] first = {{0}}, int64[1] rest = {{-1}}> {{
            shape = Shape(x) rows = Gather(shape, first) both = Concat<axis = 0>(rest, rows) z = Reshape(x, both)
            count = Cast<to = 1>(rows) root = Sqrt(count) y = Div(z, root) }}"""),
        lambda x: x.reshape(-1, len(x)) / np.float32(len(x)) ** 0.5,
        X,
    ),
    "softmax_of_opset_11": (
        model_of("(float[2, 2, 6] x) => (y) { y = Softmax(x) }", 11),
        lambda x: softmax(x.reshape(2, 12)).reshape(x.shape),
        X.reshape(2, 2, 6),
    ),
    "opset_9": (
        model_of(
            f"""{TO_Y} {{ z = BatchNormalization<epsilon = 0.0>(x, w, w, w, v) c = Clip<min = -0.5>(z) e = Elu(c)
                p = Pad<pads = [0, 1, 0, 0], value = 2.0>(e) y = Unsqueeze<axes = [3, 0]>(p) }}""",
            9,
            w=W[0],
            v=W[1] ** 2,
        ),
        lambda x: np.pad(
            np.where((c := np.maximum((x - W[0]) / abs(W[1]) * W[0] + W[0], -0.5)) > 0, c, np.expm1(c)),
            [(0, 0), (1, 0)],
            constant_values=2,
        )[None, ..., None],
        X,
    ),
    "unsorted_nodes": (model_of(f"{TO_Y} {{ y = Exp(z) z = Neg(x) }}"), lambda x: np.exp(-x), X),
    "own_function": (
        model_of(f"""{TO_Y} {{ y = mine.Leak<slope = 0.25>(x) }}
            <domain: "mine", opset_import: ["": 21]> Leak<slope>(a) => (b) {{ b = LeakyRelu<alpha: float = @slope>(a) }}"""),
        lambda x: np.maximum(x, x / 4),
        X,
    ),
    "loop_until_small": (
        model_of(f"""{TO_Y} <bool start = {{1}}, float two = {{2.0}}, float bound = {{0.3}}> {{
            y = Loop("", start, x) <body = round (i, goes, old) => (again, new) {{
                new = Div(old, two) size = Abs(new) top = ReduceMax<keepdims = 0>(size) again = Greater(top, bound) }}> }}"""),
        halved,
        X,
    ),
    "sequence": (
        model_of(f"""{TO_Y} <int64 last = {{-1}}> {{ rows = SplitToSequence(x) row = SequenceAt(rows, last)
            e = Exp(row) more = SequenceInsert(rows, e) y = ConcatFromSequence<axis = 0>(more) }}"""),
        lambda x: np.concatenate([x, np.exp(x[-1:])]),
        X,
    ),
    "router": (
        model_of(
            f"{TO_Y} <int64[1] k = {{2}}> {{ p = Softmax(x) top, experts = TopK(p, k) y = Gather(w, experts) }}", w=W
        ),
        lambda x: W[np.argsort(-x)[:, :2]],
        X,
    ),
    "ragged_recurrence": (
        model_of(
            '(float[4, 2, 3] x) => (y) { y = RNN<hidden_size = 3, activations = ["Relu"]>(x, w, r, "", lengths) }',
            w=W[None, :3, :3],
            r=W[None, 3:, :3],
            lengths=np.int32([4, 2]),
        ),
        recurrence,
        X.reshape(4, 2, 3),
    ),
    "grouped_transposed_convolution": (
        model_of("(float[1, 4, 6] x) => (y) { y = ConvTranspose<group = 2>(x, w) }", w=W[:4].reshape(4, 3, 2)),
        lambda x: np.array(
            [[sum(np.convolve(x[0, c], W[c, 2 * o : 2 * o + 2]) for c in (g, g + 1)) for g in (0, 2) for o in range(3)]]
        ),
        X[None],
    ),
    "quantised_in_opset_13": (
        model_of(
            f"""{TO_Y} <float s = {{0.02}}, int8 z = {{0}}> {{
                q = QuantizeLinear(x, s, z) sum = com.microsoft.QLinearAdd(q, s, z, q, s, z, s, z)
                y = DequantizeLinear(sum, s, z) }}""",
            13,
        ),
        lambda x: (2 * quantised(x, 0.02)).clip(-128, 127) * np.float32(0.02),
        X,
    ),
    "packed_weights": (
        model_of(
            "(float[n, 32] x) => (y) { y = com.microsoft.MatMulNBits<K = 32, N = 5, bits = 4, block_size = 16>(x, w, s) }",
            w=(CODES[:, ::2] | CODES[:, 1::2] << 4).reshape(5, 2, 8),
            s=W[:5, :2].ravel(),
        ),
        lambda x: x @ ((CODES - np.float32(8)) * W[:5, :2].repeat(16, 1)).T,
        normal(3, 32),
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_what_exports_hold_is_traced(name):
    model, kernel, x = EXPORTS[name]
    assert is_traced(passes(kernel, model, (x,), strict=True))
    failure_of(lambda x: kernel(x) * np.float32(1.0003), model, (x,))


def test_a_norm_that_loses_digits_as_its_body_does_fails():
    model = model_of("(float[4, 2, 30] x) => (y) { y = GroupNormalization<num_groups = 2>(x, w, w) }", w=W[0, :2])

    def norm(x, variance):
        return (x - x.mean(2, keepdims=True)) / np.sqrt(variance[..., None] + 1e-5) * W[0, :2, None] + W[0, :2, None]

    x = normal(4, 2, 30) + 100
    assert is_traced(passes(lambda x: norm(x, x.var(2)), model, (x,), strict=True))
    failure_of(lambda x: norm(x, (x * x).mean(2) - x.mean(2) ** 2), model, (x,), strict=True)


def test_the_first_of_equal_entries_is_the_largest():
    model, x = model_of(f"{TO_Y} {{ y = ArgMax<axis = 1, keepdims = 0>(x) }}"), np.sign(X)
    passes(lambda x: x.argmax(1), model, (x,))
    failure_of(lambda x: 5 - x[:, ::-1].argmax(1), model, (x,))


def test_arguments_may_be_one_tensor_or_keywords():
    model = model_of("(float[4, 6] x, float[4, 6] y, float[4, 6] z) => (out) { p = Mul(x, y) out = Sub(p, z) }")
    keywords = {"z": X, "y": W[:4]}
    assert is_traced(passes(lambda x, y, z: x * y - z, model, (X,), keywords))
    failure_of(lambda x, y, z: x * z - y, model, (X,), keywords)


def test_a_backward_is_held_to_the_gradient_of_the_trace():
    torch = pytest.importorskip("torch")
    model, x = model_of(f"{TO_Y} {{ t = Tanh(x) y = Mul(t, x) }}"), torch.tensor(X, requires_grad=True)
    assert is_traced(passes(lambda x: x.tanh() * x, model, (x,)))
    assert "grad" in str(failure_of(lambda x: x.tanh() * x.detach(), model, (x,)))


def test_an_op_without_a_rule_is_measured_and_named():
    model = model_of(f"{TO_Y} {{ y = ai.onnx.ml.Binarizer(x) }}")
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    assert "no rule for ai.onnx.ml.Binarizer" in passes(lambda x: (x > 0).astype(x.dtype), model, (X,)).text
    failure_of(lambda x: (x > 1).astype(x.dtype), model, (X,))


def test_a_check_names_what_it_cannot_take():
    model = EXPORTS["unsorted_nodes"][0]
    assert "absent.onnx: there is no such file" in error_of(np.exp, "absent.onnx", (X,))
    assert "takes 1 input (x), and gets 2" in error_of(np.add, model, (X, X))
    assert 'takes only tensors, and "x" is a float' in error_of(np.exp, model, (1.0,))
    assert "draws random numbers" in error_of(np.exp, model_of(f"{TO_Y} {{ y = RandomNormalLike(x) }}"), (X,))


LAYER = "(float[n, 6] x, float[n, 1] shift) => (float[n, 6] y) { p = MatMul(x, w) y = Sub(p, shift) }"
CASE = {"name": "rows", "op": "layer", "inputs": {"shift": [4, 1], "x": [4, 6]}}


@pytest.fixture
def layer(opvet):
    """Its weights are in a file of their own, and its kernel has the inputs in another order."""
    files = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    onnx.save(model_of(LAYER, w=W), opvet.folder / "layer.onnx", **files)
    kernel = f"import numpy as np\nW = np.array({W.tolist()})\ndef layer(shift, x):\n    return x @ W.astype(x.dtype) - shift"
    opvet.write("right.py", kernel + "\n")
    opvet.write("wrong.py", kernel + " * (len(x) < 9)\n")
    return opvet


def test_a_model_is_the_baseline_of_run_and_explore(layer):
    for name in ("torch", "onnxruntime"):
        layer.write(f"hidden/{name}.py", "raise ImportError")
    words = [layer.spec({**CASE, "sweep": {"dtype": ["float32", "float64"]}}), "--baseline", "layer.onnx", "--device"]
    results = layer.report("run", *words, "right.py", status=0, PYTHONPATH="hidden")["results"]
    sources = [check["source"] for result in results for check in result["checks"] if check["check"] == "output"]
    assert sources == ["traced baseline"] * 2
    layer.spec(CASE)
    layer("explore", *words, "right.py", "--cases", 8, "--limits", "report", status=0)
    assert "x [9, 6]" in layer("explore", *words, "wrong.py", "--cases", 8, "--limits", "report", status=1).stdout


def complaint(layer, case=CASE, **environment):
    return layer(
        "run", layer.spec(case), "--device", "right.py", "--baseline", "layer.onnx", status=2, **environment
    ).stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"inputs": {"x": [4, 6]}}, "takes 2 inputs (x, shift), and gets 1 input (x)"),
        ({"inputs": {"x": [4, 5], "shift": [4, 1]}}, '"x" has the shape [4, 5], and the model takes [n, 6]'),
        ({"inputs": {"x": [4, 6], "shift": [1, 1]}}, "takes [n, 1], where n is 4"),
        ({"dtype": "float16"}, "has the dtype float16, and the model takes float32"),
        ({"outputs": ["a", "b"]}, "gives 1 output (y), and the case has 2"),
        ({"attrs": {"eps": 0.1}}, "takes no attributes, and the case has eps"),
    ],
)
def test_a_case_that_does_not_fit_is_named(layer, change, words):
    assert words in complaint(layer, {**CASE, **change})


def test_a_model_that_cannot_serve_is_named(layer):
    layer.write("hidden/onnx.py", "raise ImportError('absent')")
    assert "needs the package onnx" in complaint(layer, PYTHONPATH="hidden")
    layer.write("weights.bin", "short")
    assert 'weights "w" cannot be read' in complaint(layer)
    (layer.folder / "weights.bin").unlink()
    assert 'weights "w" are in weights.bin, and there is no such file' in complaint(layer)
    onnx.save(model_of(LAYER.replace("MatMul", "mine.Product"), w=W), layer.folder / "layer.onnx")
    assert 'does not know the op mine.Product of opset 1, in the node "p"' in complaint(layer)
    layer.write("layer.onnx", "a pointer of Git LFS")
    assert "it is no ONNX model" in complaint(layer)


def test_a_model_that_leaves_every_entry_open_gives_no_pass():
    """A quantiser makes an infinite scale of a mask of −∞."""
    model = model_of(
        """(float[4, 6] x) => (float[4, 6] y) {
            codes = QuantizeLinear(x, scale, zero)
            scores = DequantizeLinear(codes, scale, zero)
            y = Softmax(scores)
        }""",
        scale=np.float32(np.inf),
        zero=np.int8(0),
    )
    assert "no entry has an agreed answer" in str(error_of(softmax, model, (normal(4, 6),)))
