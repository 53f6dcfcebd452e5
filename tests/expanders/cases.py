"""A case for each tensor operator, with its results from MindSpore's own kernel or else from a direct formula."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import mindspore as ms
import numpy as np
from mindspore import mint
from mindspore import ops as P
from mindspore.ops import auto_generate as A
from mindspore.ops.operations import _grad_ops as G

RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    op: str
    operands: tuple
    attrs: dict
    expected: Callable


CASES = []


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def unit(*shape):
    return RANDOM.uniform(0.1, 0.9, shape).astype(np.float32)


def listed(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def direct(op, formula, *operands, **attrs):
    """The formula gets float64. It may leave out the last results."""
    wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in operands]
    CASES.append(Case(op, operands, attrs, lambda: listed(formula(*wide))))


def host(op, function, *operands, **attrs):
    def expected():
        return [y.asnumpy() for y in listed(function(*map(ms.Tensor, operands)))]

    CASES.append(Case(op, operands, attrs, expected))


def pulled_back(function, slopes, *operands):
    """MindSpore's gradient for each operand."""
    return ms.vjp(lambda *xs: function(*xs), *map(ms.Tensor, operands))[1](ms.Tensor(slopes))


def same(names, *operands, **attrs):
    """MindSpore's primitive of that name, with those attributes."""
    for op in names.split():
        primitive = next(getattr(module, op) for module in (P, G, A) if hasattr(module, op))
        host(op, lambda *xs, primitive=primitive: primitive(**attrs)(*xs), *operands, **attrs)


def updating(op, count, function, *operands, **attrs):
    """The first operands are parameters, and the results are what they hold afterwards."""

    def step(*xs):
        state = [ms.Parameter(x.copy(), name=str(i)) for i, x in enumerate(xs[:count])]
        function(*state, *xs[count:])
        return state

    host(op, step, *operands, **attrs)


X, Y, DY = 3 * normal(5, 37), normal(5, 37), normal(5, 37)
U, V, ROW = unit(5, 37), unit(5, 37), normal(37)
HALF, MASK = np.float32(0.5), Y > 0
IMAGE, VOLUME, CHANNEL = normal(2, 6, 9, 8), normal(2, 3, 6, 7, 5), unit(4, 6)
ODD = np.array([np.nan, np.inf, -np.inf, 0, 1.5], np.float32)
CLASSES = np.array([3, 0, 36, 7, 3], np.int32)
ONE_HOT = np.eye(37, dtype=np.float32)[CLASSES]

# Arithmetic.
same("Neg Abs Floor Ceil Round Trunc Exp Erf Sigmoid Sin Cos Square Sign OnesLike ZerosLike Identity", X)
same("Sqrt Log Log1p ACos Reciprocal Rsqrt Tan", U)
same("IsNan IsInf IsFinite", ODD)
same("Add Sub Mul RealDiv FloorDiv FloorMod Maximum Minimum", X, ROW)
same("Equal NotEqual Less LessEqual Greater GreaterEqual", X.round(), Y.round())
same("Pow SqrtGrad RsqrtGrad AsinhGrad SigmoidGrad TanhGrad", U, Y)
same("LogicalAnd LogicalOr", MASK, X > 0)
same("LogicalNot", MASK)
for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
    direct(name, getattr(np, f"bitwise_{name[7:].lower()}"), (X * 999).astype(np.int32), (ROW * 99).astype(np.int32))
direct("LeftShift", np.left_shift, (X * 999).astype(np.int32), np.arange(-2, 35, dtype=np.int32))
direct("RightShift", np.right_shift, (X * 999).astype(np.int32), np.arange(-2, 35, dtype=np.int32))
same("Select", MASK, X, Y)
same("Complex", X, Y)
same("ApproximateEqual", X, Y, tolerance=1.5)
same("MaskedFill", X, MASK, HALF)
same("MaximumGrad MinimumGrad", X, ROW, DY)
same("BiasAdd", IMAGE, CHANNEL[0])
same("BiasAddGrad", IMAGE)
host("CReal", P.real, X + 1j * Y)
host("CImag", P.imag, X + 1j * Y)
host("Cast", lambda x: x.astype(ms.int32), X, dst_type="int32")
host("AddN", lambda *xs: P.addn(xs), X, Y, DY)
host("AddExt", lambda x, y, _: mint.add(x, y, alpha=0.5), X, Y, HALF)
host("SubExt", lambda x, y, _: mint.sub(x, y, alpha=0.5), X, Y, HALF)
host("ClampTensor", P.clamp, X, -U, V)
host("OrderedMaximum", P.maximum, X, Y)
host("OrderedMinimum", P.minimum, X, Y)
host("OrderedClamp", P.clamp, X, -U, V)
host("GuardedDiv", P.div, X, Y.round())
direct("Tanh", np.tanh, X)  # MindSpore's is off by 1e-4.
direct("ScalarDiv", np.divide, np.int32(7), np.int32(2))
direct("TrueDivide", np.divide, CLASSES, CLASSES[::-1] + 1)
direct("FloorDivide", np.floor_divide, X, ROW)
direct("Remainder", np.remainder, X, ROW)
direct("ElemAny", lambda x: [x.any(keepdims=True).ravel() * 1.0], X)
direct("SquareSumAll", lambda x, y: ((x * x).sum(), (y * y).sum()), X, Y)
direct("Assign", lambda _, y: y, X, Y)
direct("InplaceAssign", lambda _, y, z: (z, y), X, Y, DY)
for name, data in {"Sum": X, "Prod": U, "Max": X, "Min": X, "Mean": X, "All": U > 0.2, "Any": U > 0.8}.items():
    host(f"Reduce{name}", lambda x, name=name: getattr(P, f"Reduce{name}")()(x, 0), data, axis=0)
host("OrderedReduceMax", lambda x: P.ReduceMax()(x, 1), X, axis=1)
host("OrderedReduceMin", lambda x: P.ReduceMin()(x, 1), X, axis=1)

# Activations and losses.
same("GeLU ReLU ReLU6 HSigmoid HSwish SiLU Softplus Softsign Softmax LogSoftmax", X)
same("ReluGrad ReLU6Grad HSigmoidGrad HSwishGrad SiLUGrad SoftplusGrad", DY, X)
same("GeLUGrad", DY, X, X)
same("DropoutGrad", DY, MASK.astype(np.float32), keep_prob=0.8)
same("LogSoftmaxGrad", np.log(U), DY)
same("SigmoidCrossEntropyWithLogits", X, U)
same("SigmoidCrossEntropyWithLogitsGrad", X, U, DY)
same("SoftmaxCrossEntropyWithLogits", Y, ONE_HOT)
same("BCEWithLogitsLoss", X, U, V, V[0])
for flag in (False, True):
    same("SparseSoftmaxCrossEntropyWithLogits", Y, CLASSES, is_grad=flag)
for how in ("none", "mean", "sum"):
    same("BinaryCrossEntropy", U, V, abs(Y), reduction=how)
PULLED = pulled_back(P.BCEWithLogitsLoss(), HALF, X, U, V, V[0])[0]
host("BinaryCrossEntropyWithLogitsBackward", lambda *_: PULLED, HALF, X, U, V, V[0])
host("LeakyReLUExt", lambda x: P.leaky_relu(x, 0.2), X, negative_slope=0.2)
direct("GeluExt", lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5)), X)
direct("SoftmaxBackward", lambda dy, y: (dy - (dy * y).sum(1, keepdims=True)) * y, DY, U)
direct("SoftmaxGrad", lambda y, dy: (dy - (dy * y).sum(1, keepdims=True)) * y, U, DY)
direct("SoftmaxGradExt", lambda dy, y, s: (dy - (dy * y).sum(1, keepdims=True)) * y * s, DY, U, HALF)

# Arrays.
same("Flatten", IMAGE)
same("Squeeze", X[:, None])
same("Split", IMAGE, axis=1, output_num=3)
same("Unstack", IMAGE, axis=1)
same("Argmax", X.round(), axis=1)
direct("ReduceArgMax", lambda x: x.argmax(1), X.round(), axis=[1], dst_type="int32")
direct("ReduceArgMin", lambda x: x.argmin(0), X.round(), axis=[0], dst_type="int32")
direct("ReduceVariance", lambda x: x.var(1), X + 100, axis=[1])
same("DepthToSpace", normal(2, 12, 3, 5), block_size=2)
same("Tril Triu", X, diagonal=2)
host("Pad", P.Pad(((1, 0), (2, 3))), X, paddings=[1, 0, 2, 3])
direct("ArgMaxWithValue", lambda x: (x.argmax(1), x.max(1)), X.round(), axis=1)
PICKS = RANDOM.integers(-5, 5, (7, 37))
host("GatherD", lambda x, i: P.gather_elements(x, 0, i), X, PICKS, dim=0)
direct("GatherDGradV2", lambda _, i, dy: np.einsum("kjr,kj->rj", np.eye(5)[i], dy), X, PICKS, normal(7, 37), dim=0)
host("Reshape", lambda x: x.reshape(-1, 5), X, shape=[-1, 5])
host("ExpandDims", lambda x: P.expand_dims(x, -2), X, axis=-2)
host("Transpose", lambda x: x.transpose(2, 0, 3, 1), IMAGE, perm=[2, 0, 3, 1])
host("BroadcastTo", lambda x: P.broadcast_to(x, (3, -1)), ROW, shape=[3, -1])
host("Tile", lambda x: P.tile(x, (2, 1, 3)), X, multiples=[2, 1, 3])
host("Concat", lambda *xs: P.cat(xs, 1), X, Y[:, :9], axis=1)
host("Stack", lambda *xs: P.stack(xs, 1), X, Y, axis=1)
host("ParallelConcat", lambda *xs: P.ParallelConcat()(xs), X[:1], Y[:1])
host("Slice", lambda x: P.slice(x, (1, 2), (3, -1)), X, begin=[1, 2], size=[3, -1])
host("SplitWithSize", lambda x: P.split(x, [30, 7], 1), X, split_size=[30, 7], dim=1)
host("PadV3", lambda x, _: P.pad(x, (1, 2, 0, 3), value=0.5), X, HALF, paddings=[1, 2, 0, 3])
host("Gather", lambda x, i: P.gather(x, i, 1), X, CLASSES, axis=1)
host("UnsortedSegmentSum", lambda x, i: P.unsorted_segment_sum(x, i, 40), X, CLASSES, num_segments=40)
direct("GatherOrZero", lambda x, i: x[i % 5] * (i == i % 5)[:, None], X, CLASSES)
direct("SegmentSumOrSkip", lambda x, i: (i == np.arange(8)[:, None]) @ x, X, CLASSES, num_segments=8)
direct("CheckedIndex", lambda i: i, CLASSES, range=[0, 37])
direct(
    "AssignRows", lambda x, _, rows: np.stack([rows[1], *x[1:3], rows[2], x[4]]), X, np.int32([[3], [0], [3]]), Y[:3]
)
direct("LastPlaces", lambda _: np.array([1, -1, -1, 2]), np.int32([[3], [0], [3]]), shape=[4])
host("TensorScatterUpdate", P.TensorScatterUpdate(), X, np.int32([[3], [0]]), Y[:2])
host("OneHot", lambda i, on, off: P.OneHot()(i, 37, on, off), CLASSES, HALF, -HALF, depth=37)
BOUNDS = {"begin": (1, 0, 0, 7, 2), "end": (2, 0, 0, 1, 7), "strides": (1, 1, 1, -2, 3)}
MASKS = {"shrink_axis_mask": 1, "new_axis_mask": 2, "ellipsis_mask": 4, "end_mask": 8, "begin_mask": 16}
direct("StridedSlice", lambda x: x[1, None, ..., 7::-2, :7:3], IMAGE, **BOUNDS, **MASKS)
INNER = {"begin": [1, 2], "end": [6, 39], "strides": [1, 1]}
direct("StridedSliceGrad", lambda dy: np.pad(dy, [(1, 0), (2, 1)]), DY, shape=[6, 40], **INNER)
direct("StridedSliceUpdate", lambda x, y: np.vstack([x[:3], y]), X, Y[:2], begin=[3], end=[5], strides=[1])
direct("Subsample", lambda x: x[4::-2, 1:10:3], X, begin=[4, 1], strides=[-2, 3], shape=[3, 3])
direct("PadAkg", lambda x: np.pad(x, [(1, 0), (2, 3)]), X, head=[1, 2], tail=[0, 3])
direct("UnPadAkg", lambda x: x[:-1, :-2], X, tail=[1, 2])
direct("Window", lambda x: np.lib.stride_tricks.sliding_window_view(x, 3, 1)[:, ::2], X, axis=1, size=3, stride=2)
direct("TransData", lambda x: x, X)
direct("Shape", lambda x: np.array(x.shape), X)
direct("Size", lambda x: np.array(x.size), X)
direct("ConfusionTransposeD", lambda x: x.T.reshape(5, 37), X, perm=[1, 0], shape=[5, 37], transpose_first=True)
direct("ConfusionTransposeD", lambda x: x.reshape(37, 5).T, X, perm=[1, 0], shape=[37, 5], transpose_first=False)

# Products, convolutions and pooling.
same("MatMul", X, Y, transpose_b=True)
same("BatchMatMul", IMAGE, IMAGE, transpose_a=True)
same("Dense", X, Y, ROW[:5])
direct("Contract", np.matmul, X, Y.T.copy())


def with_gradients(names, forward, x, weight, input_order, filter_order, **attrs):
    """`names` are of the operator and of its two gradients, and the orders spell their operands."""
    name, *gradients = names.split()
    host(name, forward, x, weight, **attrs)
    shape = forward(ms.Tensor(x), ms.Tensor(weight)).shape
    arrays = {"x": x, "w": weight, "d": normal(*shape)}
    sizes = ({"input_size": x.shape}, {"filter_size": weight.shape})
    for side, (op, order) in enumerate(zip(gradients, (input_order, filter_order), strict=False)):

        def gradient(*_, side=side):
            return pulled_back(forward, arrays["d"], x, weight)[side]

        host(op, gradient, *(arrays[letter] for letter in order), **sizes[side], **attrs)


for channels, settings in (
    (6, {"pad_mode": "same", "stride": 2}),
    (6, {"pad_mode": "valid", "dilation": 2}),
    (3, {"pad_mode": "pad", "pad": (1, 2, 0, 1), "group": 2}),
):
    names = "Conv2D Conv2DBackpropInput Conv2DBackpropFilter"
    with_gradients(names, P.Conv2D(4, (3, 2), **settings), IMAGE, normal(4, channels, 3, 2), "dw", "dx", **settings)
for settings in ({"pad_mode": "same"}, {"stride": 2}):
    forward = P.Conv3D(4, (2, 3, 2), **settings)
    with_gradients("Conv3D Conv3DBackpropInput", forward, VOLUME, normal(4, 3, 2, 3, 2), "wd", "", **settings)
with_gradients(
    "DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput DepthwiseConv2dNativeBackpropFilter",
    lambda x, w: P.Conv2D(12, 3, pad_mode="same", stride=2, group=6)(x, w.swapaxes(0, 1).reshape(12, 1, 3, 3)),
    *(IMAGE, normal(2, 6, 3, 3), "wd", "xd"),
    pad_mode="same",
    stride=2,
)
host(
    "Conv3DTranspose",
    P.Conv3DTranspose(3, 2, 2, stride=2),
    VOLUME,
    normal(3, 2, 2, 2, 2),
    stride=2,
    input_size=[2, 2, 12, 14, 10],
)
for flag in (False, True):
    settings = {"strides": 2, "pads": 1, "ceil_mode": flag}
    host("MaxPoolWithArgmaxV2", P.MaxPoolWithArgmaxV2(3, **settings), IMAGE, ksize=3, argmax_type="int32", **settings)
    host("MaxPool3DWithArgmax", P.MaxPool3DWithArgmax(3, **settings), VOLUME, ksize=3, argmax_type="int32", **settings)
    settings = {"kernel_size": 3, "strides": 2, "pad_mode": "pad", "ceil_mode": True, "count_include_pad": flag}
    host("AvgPool3D", P.AvgPool3D(pad=1, **settings), VOLUME, pad_list=[1] * 6, **settings)
same("MaxPool3D", VOLUME, kernel_size=2, strides=2, pad_mode="pad", ceil_mode=True)
for settings in ({"kernel_size": 2, "strides": 2}, {"kernel_size": 3, "strides": 2, "pad_mode": "same"}):
    same("AvgPool", IMAGE, **settings)
    for op, data in (("MaxPool", IMAGE), ("MaxPool3D", VOLUME)):
        same(op, data, **settings)
        pooled = getattr(P, op)(**settings)(ms.Tensor(data)).asnumpy()
        slopes = normal(*pooled.shape)
        routed = pulled_back(getattr(P, op)(**settings), slopes, data)[0]
        host(f"{op}Grad", lambda *_, routed=routed: routed, data, pooled, slopes, **settings)
        if op == "MaxPool":
            host("MaxPoolGradWithArgmax", lambda *_, routed=routed: routed, data, slopes, **settings)


# Normalisation.
def norm_gradients(x, dy, gamma, axes, epsilon):
    """Of x, gamma and beta, by central differences."""

    def loss(x, gamma, beta):
        normalised = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)
        return (dy * (normalised * gamma + beta)).sum()

    point = [x.astype(np.float64), gamma.astype(np.float64), np.zeros(gamma.shape)]
    slopes = [np.zeros(part.shape) for part in point]
    for part, slope in zip(point, slopes, strict=True):
        for at in np.ndindex(part.shape):
            for sign in (1, -1):
                part[at] += sign * 1e-5
                slope[at] += sign * loss(*point) / 2e-5
                part[at] -= sign * 1e-5
    return [slope.squeeze() for slope in slopes]


ROWS = (X.var(1, keepdims=True), X.mean(1, keepdims=True))
BY_ROW = norm_gradients(X, DY, ROW, 1, 1e-12)
host("LayerNorm", lambda *xs: P.LayerNorm()(*xs)[0], X, ROW, Y[0])
host("LayerNormExt", lambda *xs: P.LayerNorm(epsilon=1e-5)(*xs)[0], X, ROW, Y[0], normalized_shape=[37])
host("GroupNorm", lambda x, *xs: P.group_norm(x, 2, *xs), IMAGE, *CHANNEL[:2], num_groups=2)
direct("LayerNormGrad", lambda *_: BY_ROW, X, DY, *ROWS, ROW)
direct("LayerNormXBackprop", lambda *_: BY_ROW[0], DY, X, *ROWS, ROW)
direct("LayerNormBetaGammaBackprop", lambda *_: BY_ROW[1:], DY, X, *ROWS, shape_gamma=[37])
OTHERS, SLOPES = (0, 2, 3), normal(*IMAGE.shape)
MOMENTS = (IMAGE.mean(OTHERS), IMAGE.var(OTHERS))
BY_CHANNEL = norm_gradients(IMAGE, SLOPES, CHANNEL[0, :, None, None], OTHERS, 1e-5)
host("BatchNorm", lambda *xs: P.BatchNorm()(*xs)[0], IMAGE, *CHANNEL)
direct("BatchNormGrad", lambda *_: BY_CHANNEL, SLOPES, IMAGE, CHANNEL[0], *MOMENTS, is_training=True)
direct("FusedBatchNormGrad", lambda *_: BY_CHANNEL, SLOPES, IMAGE, CHANNEL[0], *MOMENTS)
direct("BNTrainingUpdateGrad", lambda *_: BY_CHANNEL[1:], SLOPES, IMAGE, *MOMENTS)
direct("BNTrainingReduce", lambda x: (x.sum(OTHERS), (x * x).sum(OTHERS)), IMAGE)


def training_batch_norm(x, *vectors):
    state = [ms.Parameter(vector.copy(), name=str(i)) for i, vector in enumerate(vectors)]
    return P.BatchNorm(is_training=True)(x, *state)[0], *map(ms.Tensor, MOMENTS * 2), *state[2:]


host("BatchNormTraining", training_batch_norm, IMAGE, *CHANNEL)

host("CumSum", lambda x: P.CumSum(exclusive=True, reverse=True)(x, 1), X, axis=1, exclusive=True, reverse=True)
host("CumProd", lambda x: P.cumprod(x, 0), X)


def attend(q, k, v, mask):
    """With two heads of queries for each of keys."""
    k, v = (P.repeat_elements(x, 2, 1) for x in (k, v))
    scores = P.matmul(q, k.swapaxes(2, 3)) / 8**0.5 + mask
    return P.matmul(P.softmax(scores), v)


HEADS = (normal(2, 4, 6, 8), normal(2, 2, 9, 8), normal(2, 2, 9, 5), normal(2, 1, 1, 9))
SLOPES = normal(2, 4, 6, 5)
host("Attention", attend, *HEADS)
host("AttentionGrad", lambda _, *xs: pulled_back(attend, SLOPES, *HEADS)[:3], SLOPES, *HEADS)

# Optimizers.
RATES = np.array([0.81, 0.98, 0.1, 0.9, 0.99, 1e-8], np.float32)
FTRL = {"lr": 0.1, "l1": 0.3, "l2": 0.2, "lr_power": -0.5}
updating("Adam", 3, P.Adam(), X, Y, U, *RATES, DY)
updating("AdamWeightDecay", 3, P.AdamWeightDecay(), X, Y, U, *RATES[2:], HALF, DY)
updating("ApplyAdaMax", 3, P.ApplyAdaMax(), X, Y, U, RATES[0], *RATES[2:], DY)
updating("ApplyMomentum", 2, P.ApplyMomentum(), X, Y, RATES[2], DY, HALF)
direct(
    "ApplyMomentum", lambda x, v, r, g, m: x - r * (g + m * (m * v + g)), X, Y, RATES[2], DY, HALF, use_nesterov=True
)
SGD = {"dampening": 0.1, "weight_decay": 0.2}


def sgd(var, grad, lr, accum, momentum, stat):
    var, accum, stat = (ms.Parameter(x.copy(), name=str(i)) for i, x in enumerate((var, accum, stat)))
    P.SGD(**SGD)(var, grad, lr, accum, momentum, stat)
    return var, accum, stat


host("SGD", sgd, X, DY, RATES[2], Y, HALF, MASK.astype(np.float32), **SGD)
updating("AssignAdd", 1, P.AssignAdd(), X, Y)
updating("AssignSub", 1, P.AssignSub(), X, Y)


def ftrl(var, accum, linear, grad, indices):
    var, accum, linear = var.copy(), accum.copy(), linear.copy()
    for row in {3, 0}:
        g = grad[indices == row].sum(0)
        linear[row] += g - (np.sqrt(accum[row] + g * g) - np.sqrt(accum[row])) / 0.1 * var[row]
        accum[row] += g * g
        var[row] = -np.sign(linear[row]) * np.maximum(abs(linear[row]) - 0.3, 0) / (np.sqrt(accum[row]) / 0.1 + 0.4)
    return var, accum, linear


direct("SparseApplyFtrl", ftrl, X, U, Y, DY, np.int32([3, 0, 3, 0, 3]), **FTRL)

# Quantisation. These 8 levels are 0.5 apart, and move from -1.1 to -1 so that 0 is one.
RANGE = (np.array([-1.1], np.float32), np.array([2.4], np.float32))
direct("FakeQuantPerLayer", lambda x, *_: np.floor(x.clip(-1, 2.5) * 2 + 0.5) / 2, X, *RANGE, num_bits=3)
direct("FakeQuantPerLayerGrad", lambda dy, x, *_: dy * (x == x.clip(-1, 2.5)), DY, X, *RANGE, num_bits=3)
direct(
    "CorrectionMulGrad",
    lambda dy, x, batch, running: (dy * (batch / running)[:, None], (dy * x).sum(1) / running),
    *(DY, X, U[:, 0].copy(), V[:, 0].copy()),
)


# THOR.
def patches(x, size, stride, padding):
    """[N, C, rows, columns, h, w]"""
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def block_diagonal(blocks):
    return np.einsum("pij,pq->piqj", blocks, np.eye(len(blocks))).reshape(-1, len(blocks) * blocks.shape[2])


def forces(slopes, derivatives, neighbours):
    total = np.zeros((*neighbours.shape[:2], 3))
    for frame, atom, slot in itertools.product(*map(range, slopes.shape)):
        push = slopes[frame, atom, slot] * derivatives[frame, atom, slot]
        total[frame, atom] -= push
        if (other := neighbours[frame, atom, slot // 4]) >= 0:
            total[frame, other] += push
    return total


def inverse_factor(x):
    return np.linalg.inv(np.linalg.cholesky(x))


def tiles(columns):
    return columns.reshape(2, 4, 16, 18, 16).swapaxes(2, 3)


def positive_definite(side):
    x = normal(side, 2 * side)
    return x @ x.T / side + np.eye(side, dtype=np.float32)


WIDE, BLOCKS = normal(2, 32, 8, 8).astype(np.float16), normal(3, 20, 20)
FACTOR, GRADIENT = normal(32, 32).astype(np.float16), normal(32, 32).astype(np.float16)
SPD, LARGE = positive_definite(24), positive_definite(256)
direct("CusMatMulCube", lambda a, b: a.T @ b, FACTOR, GRADIENT, transpose_a=True)
direct("CusMatMulCubeDenseLeft", np.matmul, FACTOR, GRADIENT)
direct("CusMatMulCubeFraczLeftCast", np.matmul, FACTOR, GRADIENT.astype(np.float32))
direct("CusMatMulCubeDenseRight", lambda x, a, s: x @ a * s, GRADIENT, FACTOR, HALF)
direct("CusMatMulCubeFraczRightMul", lambda x, a, s: x @ a * s, GRADIENT, FACTOR, HALF)
direct("CusBatchMatMul", lambda a, b: a @ b.swapaxes(1, 2), BLOCKS, normal(3, 7, 20))
direct("CusMatrixCombine", block_diagonal, BLOCKS)
direct("CusFusedAbsMax1", lambda x: abs(x).reshape(32, -1).max(1, keepdims=True).repeat(64, 1), normal(2, 32, 32))
direct("CusFusedAbsMax1", lambda x: [x[:, :1].max(0)], unit(32, 1).repeat(64, 1))
direct("CusTranspose02314", lambda x: x.transpose(0, 2, 3, 1).reshape(-1, 32), WIDE)
direct("ThorIm2Col", lambda x: patches(x, 3, 2, 0).transpose(1, 4, 5, 0, 2, 3), IMAGE, kernel_size=3, stride=2)
direct("NewIm2Col", lambda x: patches(x, 3, 1, 1).transpose(0, 2, 3, 4, 5, 1).reshape(2, 8, 8, -1), WIDE, ksizes=3)
direct(
    "CusImg2Col",
    lambda x: patches(x, 3, 2, 1).reshape(2, 2, 16, 16, 9).transpose(0, 3, 1, 4, 2).reshape(32, -1),
    WIDE,
    ksizes=[1, 3, 3, 1],
    strides=[1, 2, 2, 1],
)
direct("LoadIm2Col", lambda x: tiles(patches(x, 3, 1, 1).transpose(0, 2, 3, 4, 5, 1)), WIDE, ksizes=3, strides=1)
direct(
    "UpdateThorGradient",
    lambda left, x, right: block_diagonal(left) @ x @ block_diagonal(right[0]),
    *(BLOCKS, normal(60, 40), normal(1, 2, 20, 20).repeat(3, 0)),
    split_dim=20,
)
direct("DetTriangle", np.linalg.det, np.tril(BLOCKS))
direct("CholeskyFactor", np.linalg.cholesky, np.stack([SPD, 2 * SPD]))
same("Cholesky", SPD, upper=True)
direct("CholeskyTrsm", lambda x: inverse_factor(np.stack([x[:12, :12], x[12:, 12:]])), SPD, split_dim=12)
direct("CusCholeskyTrsm", lambda x: inverse_factor(np.stack([x[:128, :128], x[128:, 128:]])).swapaxes(1, 2), LARGE)
direct("ProdForceSeA", forces, normal(2, 5, 12), normal(2, 5, 12, 3), RANDOM.integers(-1, 5, (2, 5, 3), np.int32))


# Functions that are formulas, and the longer tail of layers.
WIDE = np.concatenate([np.geomspace(1e-20, 9, 90), -np.geomspace(1e-20, 9, 90)]).astype(np.float32)
for name, function in {"Expm1": np.expm1, "Atan": np.arctan, "Sinh": np.sinh, "Cosh": np.cosh}.items():
    direct(name, function, WIDE)
direct("Erfc", np.vectorize(math.erfc), WIDE)
direct("Asin", np.arcsin, U * np.sign(X))
direct("Atan2", np.arctan2, X.round(), Y.round())
same("AtanGrad AsinGrad ACosGrad", U, DY)
direct("Xlogy", lambda x, y: np.where(x == 0, 0, x * np.log(y + (y == 0))), X * MASK, U * MASK)
direct("NanToNum", lambda x, *fillers: np.nan_to_num(x, True, *fillers), ODD, HALF, np.float32(2.5), -HALF)
direct(
    "Baddbmm",
    lambda x, a, b, beta, alpha: beta * x + alpha * (a @ b),
    ROW[:4],
    IMAGE[0],
    normal(6, 8, 4),
    HALF,
    np.float32(1.5),
)
same("Elu SeLU FastGeLU SoftShrink HShrink L2Loss", X)
same("CeLU", X, alpha=2.0)
direct("Mish", lambda x: x * np.tanh(np.logaddexp(x, 0)), X)
direct("SoftplusExt", lambda x: np.where(2 * x > 5, x, np.logaddexp(2 * x, 0) / 2), X, beta=2.0, threshold=5.0)
same("EluGrad FastGeLUGrad HShrinkGrad SquaredDifference", DY, X)
same("PReLU", IMAGE, CHANNEL[0])
same("PReLUGrad", IMAGE[::-1].copy(), IMAGE, CHANNEL[0])
same("Addcmul Addcdiv", X, Y, U, HALF)
same("Lerp", X, Y, U)
same("ReduceStd", X, axis=1)
same("LpNorm", X, axis=1, p=3)
same("L2Normalize", X, axis=1)
same("L2NormalizeGrad", X, Y, DY, axis=1)
same("SmoothL1Loss", X, Y, beta=1.5, reduction="mean")
same("SmoothL1LossGrad", X, Y, DY, beta=1.5)
same("KLDivLoss", X, U, reduction="batchmean")
same("KLDivLossGrad", HALF, X, U, reduction="batchmean")
same("BinaryCrossEntropyGrad", U, V, HALF, V)
same("NLLLoss", X, CLASSES, U[0], ignore_index=3)
same("NLLLossGrad", X, HALF, CLASSES, U[0], HALF, ignore_index=3)
same("ReverseV2", IMAGE, axis=(1, -1))
same("SpaceToDepth", IMAGE[:, :, :8], block_size=2)
same("Argmin", X)
same("ArgMinWithValue", X, axis=1)
same("AvgPoolGrad", IMAGE, normal(2, 6, 5, 4), normal(2, 6, 5, 4), kernel_size=3, strides=2, pad_mode="same")
direct("Roll", lambda x: np.roll(x, (2, -40), (0, 1)), X, shifts=(2, -40), dims=(0, 1))
host("TopK", lambda x: P.TopK()(x, 5), X, k=5)
direct("TopK", lambda x: (-np.sort(-x)[:, :9], np.argsort(-x, kind="stable")[:, :9]), X.round(), k=9)
host("Sort", P.Sort(0, True), X.round(), axis=0, descending=True)
direct("Sort", lambda x: (np.sort(x), np.argsort(x, kind="stable")), np.tile(ODD, 2))

PAIRS, PLACES = np.int32([[0, 36], [4, 2], [0, 36]]), np.int32([[3, 0], [1, 36]])
same("GatherNd", X, PAIRS)
direct("Sort", lambda x: (np.sort(x), np.argsort(x, kind="stable")), X > 0)
host("ScatterNd", lambda *xs: P.ScatterNd()(*xs, (5, 37)), PAIRS, ROW[:3], shape=(5, 37))
LINES = np.int32([[3, 0, 3], [1, -1, 36], [7, 7, 7], [0, 1, 2], [5, 9, 9]])
host("ScatterElements", lambda *xs: P.tensor_scatter_elements(*xs, axis=1), X, LINES, Y[:, :3].copy(), dim=1)
host("GatherDGradV2", lambda x, i, dy: G.GatherDGradV2()(x, 1, i, dy), X, LINES, Y[:, :3].copy(), dim=1)
host("ScatterElements", lambda *xs: P.tensor_scatter_elements(*xs, axis=1), X, PLACES, Y[:2, :2], dim=1)


def with_gradient(forward, backward, function, x, attrs, backward_attrs, *more):
    """Two cases, whose results MindSpore derives from `function`."""
    dy = normal(*function(ms.Tensor(x)).shape)
    if forward:
        host(forward, function, x, **attrs)
    host(backward, lambda *_: pulled_back(function, dy, x), dy, *more, **attrs | backward_attrs)


for mode, spelling in {"reflect": "reflect", "edge": "replicate", "circular": "circular"}.items():
    padding = {"paddings": (2, 1, 0, 3), "mode": mode}
    with_gradient("PadV3", "PadV3Grad", lambda x, m=spelling: P.pad(x, (2, 1, 0, 3), m), IMAGE, padding, {})
CROPS = {"paddings": (2, -1, -3, 3)}
with_gradient(
    "PadV3", "PadV3Grad", lambda x: P.pad(x, (2, -1, -3, 3), "reflect"), IMAGE, CROPS | {"mode": "reflect"}, {}
)
direct("PadV3", lambda x: np.pad(x[3:, :-1], ((0, 3), (2, 0))), X, **CROPS)
direct("PadV3Grad", lambda dy: np.pad(dy[:-3, 2:], ((3, 0), (0, 1))), DY, mode="constant", **CROPS)
direct("PadV3", lambda x: np.pad(x, ((0, 1), (3, 2)), "symmetric"), X, paddings=(3, 2, 0, 1), mode="symmetric")
for size, aligns in (((13, 5), False), ((13, 5), True)):
    sizing = {"size": size, "align_corners": aligns}
    nearest, linear = P.ResizeNearestNeighborV2(aligns), P.ResizeBilinearV2(aligns, not aligns)
    with_gradient(
        "ResizeNearestNeighborV2",
        "ResizeNearestNeighborV2Grad",
        lambda x, resize=nearest, size=size: resize(x, size),
        IMAGE,
        sizing,
        {"size": IMAGE.shape[2:]},
    )
    centring = {"align_corners": aligns, "half_pixel_centers": not aligns}
    host("ResizeBilinearV2", lambda x, resize=linear, size=size: resize(x, size), IMAGE, size=size, **centring)
    same("ResizeBilinearGrad", normal(2, 6, *size), IMAGE, **centring)
for plane, volume in (((3, 2), (3, 7, 1)), ((4, 11), (3, 4, 2))):
    for op, data, size in (("AdaptiveAvgPool2D", IMAGE, plane), ("AdaptiveAvgPool3D", VOLUME, volume)):
        host(op, getattr(P, op)(size), data, output_size=size)
        with_gradient(None, f"{op}Grad", getattr(P, op)(size), data, {"shape": data.shape}, {})
    host("AdaptiveMaxPool2D", lambda x, s=plane: P.adaptive_max_pool2d(x, s, True), IMAGE.round(), output_size=plane)
with_gradient(
    None,
    "AvgPool3DGrad",
    P.AvgPool3D(3, 2, "pad", 1),
    VOLUME,
    {"kernel_size": 3, "strides": 2, "pad_list": (1,) * 6, "shape": VOLUME.shape},
    {},
)
CUBES, CUBE_SLOPES = normal(4, 3, 2, 3, 2), normal(2, 4, 5, 5, 4)
host(
    "Conv3DBackpropFilter",
    lambda x, _: pulled_back(P.Conv3D(4, (2, 3, 2)), CUBE_SLOPES, VOLUME, CUBES)[1],
    VOLUME,
    CUBE_SLOPES,
    filter_size=CUBES.shape,
)
GROUPED = IMAGE.reshape(2, 2, -1)
host(
    "GroupNormGrad",
    lambda dy, x, mean, rstd, gamma: A.GroupNormGrad()(dy, x, mean, rstd, gamma, 2),
    IMAGE[::-1].copy(),
    IMAGE,
    GROUPED.mean(-1),
    1 / GROUPED.std(-1),
    CHANNEL[0],
    num_groups=2,
)
host(
    "LSTM",
    lambda *xs: P.LSTM(3, 5, 1, True, False, 0.0)(*xs)[:3],
    normal(4, 2, 3),
    normal(1, 2, 5),
    normal(1, 2, 5),
    normal(20 * (3 + 5 + 1), 1, 1),
)

SMALL = np.float32(0.125)
updating("ApplyGradientDescent", 1, P.ApplyGradientDescent(), X, HALF, DY)
# MindSpore's kernel puts epsilon under the root only in the last few elements, which fill no vector.
for count in (7, 32):
    updating(
        "ApplyRMSProp",
        3,
        lambda *xs: P.ApplyRMSProp()(*xs[:5], 0.5, 0.5, 0.125),
        *(x[0, :count] for x in (X, U, Y)),
        SMALL,
        DY[0, :count],
        HALF,
        HALF,
        SMALL,
        epsilon_under_root=count == 7,
    )
updating("ApplyCenteredRMSProp", 4, P.ApplyCenteredRMSProp(), X, Y, U, V, DY, SMALL, HALF, HALF, SMALL)
updating("ApplyAdagrad", 2, P.ApplyAdagrad(), X, U, SMALL, DY)
updating("ApplyAdagradV2", 2, P.ApplyAdagradV2(0.25), X, U, SMALL, DY, epsilon=0.25)
updating("ApplyProximalAdagrad", 2, P.ApplyProximalAdagrad(), X, U, HALF, HALF, SMALL, DY)
updating("ApplyAdadelta", 3, P.ApplyAdadelta(), X, U, V, HALF, HALF, SMALL, DY)
updating("ApplyFtrl", 3, P.ApplyFtrl(), X, U, Y, DY, HALF, HALF, SMALL, -HALF, signed_l1=False)
updating("ApplyAdamWithAmsgradV2", 4, P.ApplyAdamWithAmsgradV2(), X, Y, U, V, SMALL, SMALL, HALF, HALF, HALF, SMALL, DY)


def ada_factor(*operands):
    state = [ms.Parameter(x.copy(), name=str(i)) for i, x in enumerate(operands[7:])]
    P.FusedAdaFactor(True, True, True)(*operands[:7], *state)
    return state


SETTINGS = np.float32([0.125, 0.25]), HALF, HALF, SMALL, SMALL, HALF
ENABLED = dict.fromkeys(["enable_scale_parameter", "enable_first_moment", "enable_weight_decay"], True)
host("FusedAdaFactor", ada_factor, *SETTINGS, DY, X, Y, U[:, 0].copy(), V[0], U[0, :1], **ENABLED)
host("FusedAdaFactor", ada_factor, *SETTINGS, DY[0], X[0], Y[0], U[0, :1], V[0, :1], U[1], **ENABLED)
