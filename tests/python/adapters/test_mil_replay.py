import exported_cases as cases
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from drive import make_adapter, run
from torch import nn

from opcliff.backends.coreml import RUNTIME

ct = pytest.importorskip("coremltools")
from coremltools.converters.mil import Builder as mb  # noqa: E402
from coremltools.converters.mil.mil import types  # noqa: E402

from opcliff.backends.coreml.mil import ops  # noqa: E402
from opcliff.backends.coreml.mil.replay import replay  # noqa: E402


def torch_cases():
    """Cases that the converter gets right, so that any difference is the replay's."""
    torch.manual_seed(0)
    line, image, volume = (
        [torch.randn(2, 4, 7)],
        [torch.randn(2, 4, 7, 6)],
        [torch.randn(1, 2, 5, 4, 6)],
    )
    grid, index = (
        torch.rand(2, 3, 3, 2) * 2.6 - 1.3,
        torch.tensor([[2, 0, 2], [1, 1, 0], [0, 2, 1]]),
    )
    table, norm = torch.randn(3, 3), nn.BatchNorm2d(4)
    for tensor in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
        tensor.uniform_(0.5, 2)

    def up(**settings):
        return lambda x: F.interpolate(x, **settings)

    def sample(padding, corners):
        return lambda x, g: F.grid_sample(x, g, padding_mode=padding, align_corners=corners)

    return {
        "conv1d": (nn.Conv1d(4, 2, 3, stride=2, padding=2), line),
        "conv2d": (nn.Conv2d(4, 6, (3, 2), (1, 2), (1, 0), (2, 1), groups=2), image),
        "conv3d": (nn.Conv3d(2, 3, 2, bias=False), volume),
        "transposed": (nn.ConvTranspose2d(4, 2, 3, 2, (1, 0), groups=2), image),
        "output_padding": (nn.ConvTranspose2d(4, 2, 3, 2, 1, output_padding=1), image),
        "max_pool": (nn.MaxPool2d(3, 2, 1, ceil_mode=True), image),
        "avg_pool": (nn.AvgPool2d(3, 2, 1, ceil_mode=True), image),
        "avg_inside": (nn.AvgPool2d(2, 3, 1, count_include_pad=False), image),
        "avg_pool3d": (nn.AvgPool3d(2), volume),
        "batch_norm": (norm, image),
        "instance_norm": (nn.InstanceNorm2d(4, affine=True), image),
        "layer_norm": (nn.LayerNorm([7, 6]), image),
        "nearest": (up(scale_factor=(2.0, 3.0)), image),
        "bilinear": (up(size=(9, 4), mode="bilinear"), image),
        "corners": (up(scale_factor=2.0, mode="bilinear", align_corners=True), image),
        "sample": (sample("zeros", False), [*image, grid]),
        "sample_mirror": (sample("reflection", True), [*image, grid]),
        "shuffle": (lambda x: F.pixel_unshuffle(F.pixel_shuffle(x, 2)[..., :8, :], 4), image),
        "attention": (lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), image),
        "gather": (lambda x, i: (x.gather(1, i), x.index_select(0, i[0])), [table, index]),
        "index": (lambda x, i: x[i[0], i[1]], [table, index]),
        "scatter_add": (lambda x, i: x.scatter_add(1, i, x), [table, index]),
        "index_put": (lambda x, i: x.index_put((i[0], i[1]), x[0], True), [table, index]),
        "order": (lambda x: (*x.topk(2, 1, largest=False), x.argsort(0), x.argmax(1)), line),
        "slices": (lambda x: (x[1, ::2, -3:], x[0, 1, 2], *x.split([1, 3], 1)), line),
        "joins": (lambda x: (torch.cat([x, -x], -1), torch.stack([x, -x], 1), x.flip(1)), line),
        "moves": (lambda x: (x.reshape(-1, 2), x.permute(2, 0, 1), x.repeat(1, 2, 1)), line),
        "pads": (lambda x: (F.pad(x, (1, 2), value=3.0), F.pad(x, (2, 1), "reflect")), line),
        "sums": (lambda x: (x.cumsum(1), x.logsumexp(1), x.mean(), x.amax(0), x.tril()), line),
        "curves": (lambda x: (F.gelu(x), F.elu(x), F.silu(x), x.erf(), F.softplus(x)), line),
        "rank_0": (lambda x: (F.leaky_relu(x), x.exp(), x / 3, x > 0), [torch.tensor(-1.5)]),
        "products": (lambda x: (x @ x.mT, x.softmax(1), x.clamp(-0.5, 0.5)), line),
    }


def test_converted_operators_agree_with_pytorch():
    named = torch_cases()
    adapter = make_adapter(RUNTIME, "converter", use_default_decompositions="false")
    outputs = run(adapter, *cases.pack(*named.values()))
    for name, case in named.items():
        for expected in cases.eager(*case):
            got = outputs.pop(0).double()
            torch.testing.assert_close(got, expected.double(), atol=2e-5, rtol=1e-5, msg=name)


def evaluate(build, *arrays):
    """Replays the MIL that `build` makes from one placeholder for each array."""
    arrays = [np.asarray(array) for array in arrays]
    arrays = [a.astype(np.float32 if a.dtype.kind == "f" else np.int32) for a in arrays]
    placeholders = {
        f"x{i}": mb.placeholder(a.shape, types.numpy_type_to_builtin_type(a.dtype))
        for i, a in enumerate(arrays)
    }
    with ct.converters.mil.mil.Function(placeholders, ct.target.iOS18) as function:
        function.set_outputs([build(*function.inputs.values())])
    return replay(function, arrays)[0]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("add", [13, 2]), ("sub", [-1, 2]), ("mul", [72, 2]), ("div", [0.5, 2]), ("min", [3, 2])],
)
def test_each_scatter_honours_its_mode(mode, expected):
    data, indices, updates = [6.0, 2.0], [0, 0], [3.0, 4.0]
    for op, index in [
        (mb.scatter, indices),
        (mb.scatter_along_axis, indices),
        (mb.scatter_nd, [[0], [0]]),
    ]:
        result = evaluate(
            lambda d, i, u, op=op: op(data=d, indices=i, updates=u, mode=mode), data, index, updates
        )
        assert result.tolist() == expected


@pytest.mark.parametrize(
    ("mode", "points"),
    [
        ("UNALIGN_CORNERS", [0, 0.1, 0.5, 0.9, 1]),
        ("ALIGN_CORNERS", [0, 0.25, 0.5, 0.75, 1]),
        ("DEFAULT", [0, 0.4, 0.8, 1, 1]),
        ("OFFSET_CORNERS", [0.1, 0.3, 0.5, 0.7, 0.9]),
    ],
)
def test_resizing_samples_the_documented_points(mode, points):
    result = evaluate(
        lambda x: mb.resize_bilinear(x=x, target_size_width=5, sampling_mode=mode), [[[0.0, 1.0]]]
    )
    np.testing.assert_allclose(result[0, 0], points, atol=1e-6)


@pytest.mark.parametrize(
    ("build", "x", "expected"),
    [
        (lambda x: mb.cumsum(x=x, exclusive=True, reverse=True), [1, 2, 4], [6, 4, 0]),
        (lambda x: mb.concat(values=[x, x], axis=0, interleave=True), [1, 2], [1, 1, 2, 2]),
        (lambda x: mb.band_part(x=x, lower=0), [[1, 2], [np.inf, 3]], [[1, 2], [0, 3]]),
        (lambda x: mb.reduce_log_sum_exp(x=x), [-np.inf, -np.inf], -np.inf),
        (lambda x: mb.squeeze(x=x, axes=[0, 1]), [[1, 2]], [1, 2]),
        (lambda x: mb.reshape(x=x, shape=[0, -1, 0]), [[1, 2]], [[[1, 2]]]),
        (lambda x: mb.reduce_sum(x=x), [2.0**24, 1, 1], 2**24 + 2),
        (lambda x: mb.one_hot(indices=x, one_hot_vector_size=2, axis=0), [1, 1], [[0, 0], [1, 1]]),
        (lambda x: mb.conv(x=x, weight=[[[1.0, 10]]], pad_type="same"), [[[1.0, 2]]], [[[21, 2]]]),
        (lambda x: mb.clamped_relu(x=x, alpha=2.0, beta=-1.0), [3.0, -3], [-1, -6]),
        (lambda x: mb.prelu(x=x, alpha=[np.inf]), [[[1.0, -1]]], [[[1, -np.inf]]]),
        (lambda x: mb.softplus(x=x), [-50.0], [np.float32(np.exp(-50))]),
        (lambda x: mb.floor_div(x=x, y=2.0), [-3.0, 3], [-2, 1]),
        (lambda x: mb.minimum(x=mb.maximum(x=x, y=1), y=2), [0, 3], [1, 2]),
        (lambda x: mb.sign(x=x), [-2.0, 0, 3], [-1, 0, 1]),
        (lambda x: mb.thresholded_relu(x=x, alpha=1.0), [0.5, 1], [0, 1]),
        (lambda x: mb.reduce_argmin(x=x, axis=0, keep_dims=True), [[2], [1], [2]], [[1]]),
        (lambda x: mb.pad(x=x, pad=[2, 0], mode="replicate"), [[1.0, 2]], [[1, 1, 1, 2]]),
    ],
)
def test_corners_follow_the_documentation(build, x, expected):
    assert evaluate(build, x).tolist() == expected


@pytest.mark.parametrize(
    ("build", "x", "reason"),
    [
        (lambda x: mb.sliding_windows(x=x, axis=0, size=1), [1.0], "not written"),
        (lambda x: mb.mod(x=x, y=2), [-1], "sign"),
        (lambda x: mb.gather(x=[1.0, 2.0], indices=x), [-1], "negative index"),
        (lambda x: mb.gather(x=[1.0, 2.0], indices=x), [2], "out of bounds"),
        (lambda x: mb.cast(x=x, dtype="int32"), [3e9], "outside int32"),
        (lambda x: mb.maximum(x=x, y=1.0), [np.nan], "NaN spreads"),
        (lambda x: mb.minimum(x=1.0, y=x), [np.nan], "NaN spreads"),
        (lambda x: mb.thresholded_relu(x=x, alpha=1.0), [np.nan], "NaN spreads"),
        (lambda x: mb.sign(x=x), [np.nan], "sign of NaN"),
        (lambda x: mb.floor_div(x=x, y=2.0), [np.inf], "infinity"),
        (lambda x: mb.reduce_argmax(x=x, axis=0), [1, 2, 2], "tie"),
        (lambda x: mb.pad(x=x, pad=[3, 0], mode="replicate"), [1.0, 2], "wider"),
        (lambda x: mb.pad(x=x, pad=[2, 0], mode="reflect"), [1.0, 2], "wider"),
        (lambda x: mb.instance_norm(x=x), np.ones([2] * 5), "ranks 3 to 4"),
        (lambda x: mb.batch_norm(x=x, mean=[0.0], variance=[1.0]), [[1.0]], "ranks 3 to 5"),
        (
            lambda x: mb.resample(
                x=x,
                coordinates=[[[[0.0, 0.0]]]],
                sampling_mode="nearest",
                padding_mode="border",
                padding_value=0.0,
                coordinates_mode="normalized_minus_one_to_one",
                align_corners=True,
            ),
            [[[[1.0, 2.0]]]],
            "equally near",
        ),
        (
            lambda x: mb.upsample_nearest_neighbor(
                x=x, scale_factor_width=1.5, scale_factor_height=1.0
            ),
            [[[1.0, 2.0]]],
            "nearest",
        ),
    ],
)
def test_what_is_unwritten_or_undefined_is_declined(build, x, reason):
    with pytest.raises(NotImplementedError, match=reason):
        evaluate(build, x)


@pytest.mark.parametrize("planted", [lambda x: x[:1], lambda x: x.missing, lambda other: other])
def test_a_fault_planted_in_the_replay_is_not_blamed_on_the_converter(planted, monkeypatch):
    monkeypatch.setitem(ops.WRITTEN, "erf", planted)
    with pytest.raises(NotImplementedError, match="the replay cannot evaluate MIL's erf"):
        evaluate(lambda x: mb.erf(x=x), [1.0, 2.0])
