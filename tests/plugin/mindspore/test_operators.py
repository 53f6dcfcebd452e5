"""Each operator that gkfuse takes, against MindSpore's own kernel."""

import re
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from host import arrays_of, both_ways, load

import gkfuse.mindspore

NUMBERS = [-100, -6, -3, -2.5, -1, -0.5, -0.0, 0, 0.5, 1, 2.5, 3, 6, 20, 100]
SPECIALS = [-np.inf, *NUMBERS, np.inf, np.nan]


def each(ops, code):
    return {op: code.replace("@", op) for op in ops.split()}


# x and y meet in every pair of the numbers, ties included, and t holds those pairs along a third axis.
# These must give MindSpore's bits, on NaN and infinities too.
EXACT = {
    **each("Neg Abs Square Sign Floor Ceil Trunc Round IsNan IsFinite ReLU", "ops.@()(y)"),
    **each("Add Sub Mul Div RealDiv Maximum Minimum", "ops.@()(x, y)"),
    **each("Equal NotEqual Less LessEqual Greater GreaterEqual", "ops.@()(x, y)"),
    **each("ReluGrad ReLU6Grad", "G.@()(x, y)"),
    **each("LogicalAnd LogicalOr LogicalXor", "ops.@()(x > 0, y > 0)"),
    "LogicalNot": "ops.LogicalNot()(y > 0)",
    "Select": "ops.select(x > 0, x, y)",
    "MaskedFill": "ops.MaskedFill()(x, y > 0, ms.Tensor(2.5, x.dtype))",
    "MaskedFillScalar": "x.masked_fill(y > 0, -7.0)",
    "Muls": "A.Muls()(y, 0.1)",
    "Divs": "A.Divs()(y, 0.3), A.Divs()(y, 0.0)",
    "AddScalar": "A.AddScalar()(y, 0.3, 1)",
    "SubScalar": "A.SubScalar()(y, 0.3, 1)",
    "ClampScalar": "mint.clamp(y, -1, 2.5), mint.clamp(y, None, 2.5), mint.clamp(y, 0.0, None)",
    "ClampTensor": "mint.clamp(y, x, x + 1), mint.clamp(y, x, -x)",
    "Cast": "y.half(), y.astype(ms.float64), y.astype(ms.bool_), (y > 0).astype(ms.int8), y.int(), y.long()",
    "ReduceAll": "ops.ReduceAll()(t > 0, 2)",
    "ReduceAny": "ops.ReduceAny(True)(t > 0, (0, 2))",
    "Reshape": "-y.reshape(2, -1)",
    "ExpandDims": "-ops.ExpandDims()(y, 1)",
    "Squeeze": "-ops.Squeeze(0)(ops.ReduceAny(True)(t > 0, 0).astype(x.dtype))",
    "Flatten": "-ops.Flatten()(t)",
    "FlattenExt": "-mint.flatten(t, 1)",
    "BroadcastTo": "ops.BroadcastTo((2, 18, 18))(y) - x",
    "Transpose": "ops.Transpose()(t, (2, 0, -2))",
    "Tile": "ops.Tile()(y, (2, 1, 3))",
    "Concat": "ops.Concat(-1)((x, y, x))",
    "Stack": "ops.Stack(1)((x, y))",
    "Unstack": "ops.Unstack(2)(t)",
    "Split": "ops.Split(1, 3)(t)",
    "SplitWithSize": "A.SplitWithSize()(t, (5, 13), 1)",
    "Slice": "ops.Slice()(t, (1, 2, 0), (3, -1, 1))",
    "StridedSlice": "ops.StridedSlice(1, 0, 0, 0, 4)(t, (0, 15, 1), (9, 2, 2), (2, -3, 1))",
    "StridedSliceGrad": "G.StridedSliceGrad()(y, (20, 21), (1, 2), (19, 20), (1, 1))",
    "OneHot": "ops.OneHot(1)((y > 0).astype(ms.int32) * 4 - 1, 5, ms.Tensor(2.0), ms.Tensor(-1.0))",
    "OnesLikeExt": "mint.ones_like(y)",
    "ZerosLikeExt": "mint.zeros_like(y)",
    "FillScalar": "mint.full((18, 18), 2.0, dtype=x.dtype) * y",
    "FillV2": "ops.FillV2()((3, 4), y.sum())",
    "EqScalar": "y == 2.5, y == 0",
    "GreaterEqualScalar": "A.GreaterEqualScalar()(y, 2.5)",
    "ExpandDimsView": "-mint.unsqueeze(y, 1)",
    "BroadcastToView": "-mint.broadcast_to(y, (2, 18, 18))",
    "TransposeView": "-mint.permute(t, (2, 0, 1))",
    "TransposeExtView": "-mint.transpose(t, -1, 0)",
    "NarrowView": "-mint.narrow(t, -2, -7, 4)",
    "ChunkView": "-mint.chunk(t, 3, 1)[1]",
    "SplitWithSizeView": "-mint.split(t, [5, 13], 1)[1]",
    "SplitTensorView": "-mint.split(t, 7, 1)[2]",
    "SliceExtView": "-A.SliceExtView()(t, 1, 2, -3, 2)",
    "SelectExtView": "-A.SelectExtView()(t, 1, -3)",
    "UnstackExtView": "-A.UnstackExtView()(t, 2)[1]",
    "Contiguous": "-mint.permute(t, (2, 0, 1)).contiguous()",
    "Identity": "-ops.Identity()(y)",
    "Argmax": "ops.Argmax(1)(x * y), ops.Argmax(0)(y[::-1])",
    "Gather": "ops.gather(t, ms.Tensor([[3, -1], [0, 3]]), 1)",
    "TensorScatterUpdate": "ops.TensorScatterUpdate()(x, ms.Tensor([[3], [0]]), y[:2])",
    "TensorCopySlices": "I.TensorCopySlices()(x, y[:3], (2,), (5,), (1,))",
    **each("FloorDiv FloorMod", "ops.@()(x, y)"),
    "DivMod": "mint.div(x, y, rounding_mode='floor'), mint.div(x, y, rounding_mode='trunc')",
    "DivMods": "A.DivMods()(y, 0.3, 'floor')",
    "RemainderTensorTensor": "x % y",
    "RemainderTensorScalar": "y % 0.3",
    "IsInf": "ops.IsInf()(y)",
    "LessScalar": "A.LessScalar()(y, 2.5)",
    **each("Tril Triu", "ops.@(2)(y)"),
    "ReverseV2": "ops.ReverseV2((0, -1))(t)",
    "Pad": "ops.Pad(((1, 0), (2, 3)))(y)",
    "PadV3": "ops.pad(t, (1, 0, -2, 3), value=2.5), ops.pad(t, (1, 1), 'reflect'), ops.pad(t, (3, -1), 'replicate')",
    "ConstantPadND": "mint.nn.functional.pad(y, (1, 2), value=2.5)",
    "SliceGrad": "G.SliceGrad()(y[:3, :4], x, (1, 2), (3, 4))",
    "DepthToSpace": "ops.DepthToSpace(2)(t.reshape(1, 4, 9, 18))",
    "SpaceToDepth": "ops.SpaceToDepth(2)(y[None, None])",
    "Eye": "ops.eye(18, 18, x.dtype) + y",
    "Argmin": "ops.Argmin(1)(x * y), ops.Argmin(0)(x[::-1])",
    "ArgMaxExt": "mint.argmax(x * y, 1), mint.argmax(x)",
    **each("ArgMaxWithValue ArgMinWithValue", "ops.@(1, True)(x + y)"),
    **each("MaxDim MinDim", "A.@()(x + y, 1)"),
    "GatherD": "ops.GatherD()(y, 1, ms.Tensor([[3, -1], [0, 3]]))",
    "GatherNd": "ops.GatherNd()(t, ms.Tensor([[3, 17], [0, 3]]))",
    "Embedding": "mint.nn.functional.embedding(ms.Tensor([[3, 17], [0, 3]]), x)",
    "EmbeddingLookup": "ops.EmbeddingLookup()(x, ms.Tensor([1, 19, 20, 5]), 2)",
    "ResizeNearestNeighborV2": "ops.interpolate(y[None, None], size=(36, 7))",
    "UpsampleNearest2D": "mint.nn.functional.interpolate(y[None, None], scale_factor=2.0)",
    "MirrorPad": "nn.ReflectionPad2d((1, 2, 17, 0))(y), ops.MirrorPad('SYMMETRIC')(y, ms.Tensor([[0, 18], [3, 1]]))",
    "Scatter": "x.scatter(1, ms.Tensor([[3, -1], [0, 0]] * 9), y[:, -2:])",
    "ScatterValue": "mint.scatter(y, 0, ms.Tensor([[3, -1, 0] * 6]), 2.5)",
    "NanToNum": "ops.nan_to_num(y), ops.nan_to_num(y, 1.5, 7.0, -0.0)",
    "BitwiseAndTensor": "A.BitwiseAndTensor()(x > 0, y > 0)",
    **each(
        "BitwiseAnd BitwiseOr BitwiseXor",
        "ops.@()(x > 0, y > 0), ops.@()((x * 99).astype(ms.int32), (y * 99).astype(ms.int32))",
    ),
}

# These may round in another way, but must agree on NaN and infinities.
ROUNDED = {
    "MatMul": "ops.MatMul()(x, y), ops.MatMul(True, True)(x[:7], y[:5, :7]), ops.MatMul(False, True)(x[1:2], y)",
    "BatchMatMul": "ops.BatchMatMul(True)(t, t), ops.BatchMatMul(False, True)(t, t[:, :5])",
    "MatMulExt": "A.MatMulExt()(t, t[0].T), A.MatMulExt()(x[3], t), A.MatMulExt()(t, t[2, 3])",
    "BatchMatMulExt": "A.BatchMatMulExt()(t, t.swapaxes(1, 2))",
    "Dense": "A.Dense()(x, y, x[3]), A.Dense()(t, t[2], None)",
    **each("Sqrt Rsqrt Reciprocal Exp Log Log1p Tanh Erf Sigmoid Sin Cos", "ops.@()(y)"),
    **each("GeLU HSigmoid HSwish Softsign", "ops.@()(y)"),
    **each("SqrtGrad RsqrtGrad SiLUGrad HSigmoidGrad HSwishGrad TanhGrad", "G.@()(x, y)"),
    **each("ReduceMax ReduceMin", "ops.@()(t, 2), ops.@(True)(t, (0, 2)), ops.@()(y)"),
    **each("ReduceSum ReduceMean ReduceProd", "ops.@()(t, 2), ops.@(True)(t, -1)"),
    "SiLU": "A.SiLU()(y)",
    "SigmoidGrad": "G.SigmoidGrad()(x, y)",
    "Pow": "ops.Pow()(x, y)",
    "PowTensorScalar": "A.PowTensorScalar()(y, 2), A.PowTensorScalar()(y, 0.5), A.PowTensorScalar()(y, -3)",
    "PowScalarTensor": "A.PowScalarTensor()(1.1, y)",
    "DropoutGrad": "G.DropoutGrad(0.7)(y, (x > 0).astype(x.dtype))",
    "AddExt": "A.AddExt()(x, y, 3)",
    "SubExt": "A.SubExt()(x, y, 0.25)",
    "AddN": "ops.addn([x, y, x])",
    "SumExt": "mint.sum(t, 2), mint.sum(t)",
    "MeanExt": "mint.mean(t, 2, True)",
    "ProdExt": "mint.prod(t, 2)",
    "Max": "mint.max(y)",
    "Min": "mint.min(y)",
    "BiasAdd": "ops.BiasAdd()(t, y[0])",
    "BiasAddGrad": "G.BiasAddGrad()(t)",
    "LayerNorm": "ops.LayerNorm(-1, -1, 1e-3)(t, t[3, 4], t[5, 6])",
    **each("Tan Expm1 Erfc Atan Asin ACos Sinh Cosh Elu CeLU SeLU SoftShrink", "ops.@()(y)"),
    **each("Atan2 SquaredDifference Xlogy", "ops.@()(x, y)"),
    **each("AtanGrad EluGrad HShrinkGrad", "A.@()(x, y)"),
    **each("Addcmul Addcdiv", "ops.@()(x, y, y.T[::-1], ms.Tensor([0.5]))"),
    **each("CumSum CumProd", "ops.@()(y, 1), ops.@(True, True)(x, 0)"),
    "Lerp": "ops.Lerp()(x, y, 0.3)",
    "PReLU": "ops.PReLU()(y, x[:, 0])",
    "SoftplusExt": "mint.nn.functional.softplus(y, 2, 5)",
    "SmoothL1Loss": "ops.SmoothL1Loss(1.5)(x, y)",
    "SmoothL1LossGrad": "A.SmoothL1LossGrad(1.5)(x, y, y)",
    "KLDivLossGrad": "G.KLDivLossGrad('none')(x, x, y)",
    "L2Loss": "ops.L2Loss()(y[0, 1:-2])",
    "ScatterNd": "ops.ScatterNd()(ms.Tensor([[3], [0], [3]]), y[:3], (5, 18))",
    "TensorScatterAdd": "ops.TensorScatterAdd()(x, ms.Tensor([[3], [0], [3]]), y[:3])",
    "UnsortedSegmentSum": "ops.UnsortedSegmentSum()(y[:4], ms.Tensor([3, -1, 3, 0]), 5)",
    "GatherDGradV2": "G.GatherDGradV2()(x, 1, ms.Tensor([[3, -1], [3, 3]]), y[:2, 4:6])",
    "Baddbmm": "A.Baddbmm()(x, t, t.swapaxes(1, 2), 0.5, 2), A.Baddbmm()(y[0], t, t.swapaxes(1, 2), 0, 1)",
    "TensorScatterElements": "ops.tensor_scatter_elements(x, ms.Tensor([[3, -1], [0, 0]] * 9), y[:, -2:], 1, 'add')",
    "MirrorPadGrad": "G.MirrorPadGrad('SYMMETRIC')(y, ms.Tensor([[0, 9], [6, 5]]))",
    "AdaptiveAvgPool2D": "ops.adaptive_avg_pool2d(y[None], (4, 7)), ops.adaptive_avg_pool2d(x[None, None], (25, 9))",
    "AdaptiveAvgPool3D": "ops.adaptive_avg_pool3d(t[None], (5, 6, 1))",
    "AdaptiveMaxPool2D": "ops.adaptive_max_pool2d((x * y)[None, None], (4, 7), True)",
    "MaxPool": "ops.MaxPool((2, 1), (2, 1))(y[None, None])",
    "MaxPoolWithArgmaxV2": "ops.MaxPoolWithArgmaxV2(2, 2)((x * y)[None, None])",
}

# On NaN and infinities MindSpore's kernels give numbers that follow no rule; docs/mindspore.md lists them.
FINITE = {
    "ReLU6": "ops.ReLU6()(y)",
    "Softplus": "ops.Softplus()(y)",
    "SoftplusGrad": "G.SoftplusGrad()(x, y)",
    "GeLUGrad": "G.GeLUGrad()(x / 100, y, x)",
    "Softmax": "ops.Softmax()(t), ops.Softmax(0)(t)",
    "LogSoftmax": "ops.LogSoftmax()(t)",
    "LogSoftmaxExt": "mint.nn.functional.log_softmax(t, 2)",
    "SoftmaxBackward": "A.SoftmaxBackward()(t / 100, ops.Softmax()(t), -1)",
    "LogSoftmaxGrad": "G.LogSoftmaxGrad()(ops.LogSoftmax()(t), t / 100)",
    "SigmoidCrossEntropyWithLogits": "ops.SigmoidCrossEntropyWithLogits()(y, x / 100)",
    "SigmoidCrossEntropyWithLogitsGrad": "G.SigmoidCrossEntropyWithLogitsGrad()(y, x / 100, x / 100)",
    "SoftmaxCrossEntropyWithLogits": "ops.SoftmaxCrossEntropyWithLogits()(y / 20, (x == y).astype(x.dtype))",
    "BCEWithLogitsLoss": "ops.BCEWithLogitsLoss('mean')(y, x / 100, None, None)",
    "BinaryCrossEntropyWithLogitsBackward": "ms.grad(logistic)(y, x / 100, y[0], x / 50, 'sum')",
    "LayerNormGrad": "ms.grad(norm, (0, 1, 2))(x * y / 1000 + y / 10, y[0] / 100, y[1], x / 100)",
    **each("HShrink FastGeLU", "ops.@()(y)"),
    "Mish": "ops.Mish()(y / 5)",
    **each("AsinGrad ACosGrad", "A.@()(y / 101, x)"),
    "Sort": "ops.sort(x * y), ops.sort(x.abs() + y, 0, True), ops.sort(t.int(), 1), ops.sort(t.half(), 2)",
    "TopK": "ops.topk(y.abs(), 8), ops.topk(x * y, 15)",
    "FastGeLUGrad": "A.FastGeLUGrad()(x / 100, y)",
    "PReLUGrad": "A.PReLUGrad()(x / 100, y, x[:, 0])",
    "ReduceStd": "A.ReduceStd(1)(x + y), A.ReduceStd((0, 1), False, True)(t)",
    "LpNorm": "ops.LpNorm(1, 2, False, 0.5)(x), ops.LpNorm(0, 1)(t), ops.LpNorm((0, 2), 3, True)(t)",
    "L2Normalize": "ops.L2Normalize(1, 0.5)(x / 10)",
    "L2NormalizeGrad": "G.L2NormalizeGrad(1, 0.5)(x / 10, y / 100, x / 100)",
    "GroupNorm": "mint.nn.functional.group_norm(t, 3, y[0] / 100, y[0])",
    "KLDivLoss": "ops.KLDivLoss('none')(x, y), ops.KLDivLoss('batchmean')(x, y)",
    "BinaryCrossEntropy": "ops.BinaryCrossEntropy('none')(y.abs() / 100, x / 100, None)",
    "BinaryCrossEntropyGrad": "A.BinaryCrossEntropyGrad()(y.abs() / 100, x / 100, y[0, 3], x)",
    "NLLLoss": "ops.NLLLoss('mean', 2)(y[:3], ms.Tensor([1, 2, 7], ms.int32), y[0].abs())",
    "ResizeBilinearV2": "ops.interpolate((x + y)[None, None] / 100, size=(20, 7), mode='bilinear')",
}

HELPERS = """
logistic = ops.binary_cross_entropy_with_logits

def norm(x, gamma, beta, weight):
    return ops.LayerNorm(-1, -1, 1e-3)(x, gamma, beta)[0] * weight
"""


def run_table(table, numbers, dtype):
    """One graph holds the whole table, since compiling takes longer than running. Each case has inputs of its own."""
    x, y = np.meshgrid(np.array(numbers, dtype), np.array(numbers, dtype), indexing="ij")
    functions = [f"def case{i}(x, y, t):\n    return ({code},)\n" for i, code in enumerate(table.values())]
    calls = "".join(f"case{i}(*inputs[{3 * i}:{3 * i + 3}]), " for i in range(len(table)))
    source = HELPERS + "".join(functions) + f"@ms.jit\ndef run(*inputs):\n    return {calls}"
    return both_ways(source, *(x, y, np.stack([x, y], -1)) * len(table), in_cases=True)


def cases(table, outcome):
    assert not {op: reason for op, reason in outcome.left_out.items() if "only changes a shape" not in reason}
    assert set(table) - outcome.fused == set()
    for op, expected, found in zip(table, outcome.expected, outcome.found, strict=True):
        for a, b in zip(expected, found, strict=True):
            assert (a.dtype, a.shape) == (b.dtype, b.shape), op
            yield op, a, b


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_exact_operators_give_the_same_bits(dtype):
    for op, expected, found in cases(EXACT, run_table(EXACT, SPECIALS, dtype)):
        np.testing.assert_array_equal(found, expected, op)
        np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]), op)


@pytest.mark.parametrize(("table", "numbers"), [(ROUNDED, SPECIALS), (FINITE, NUMBERS)], ids=["rounded", "finite"])
def test_other_operators_differ_by_no_more_than_mindspores_own_error(table, numbers):
    # MindSpore's Tanh is 1 from 5 on, which is 1.3e-5 off at 6, and its Exp is 5e-6 off at 20.
    for op, expected, found in cases(table, run_table(table, numbers, np.float32)):
        np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-5, err_msg=op)


def test_integers_wrap_as_in_mindspore():
    table = each("Neg Abs Square", "ops.@()(y)") | each("Add Sub Mul Maximum Minimum Less", "ops.@()(x, y)")
    table |= {op: EXACT[op] for op in ("Select", "Cast")}
    table |= {
        "Muls": "A.Muls()(y, 7)",
        "ReduceSum": "ops.ReduceSum()(ops.select(t == 5, t, t * 0 - 3), 2)",
        "ReduceMax": "ops.ReduceMax()(t, 2)",
        "FloorDiv": "ops.FloorDiv()(x, y), ops.FloorDiv()(x.long() * x.long(), y.long())",
        "FloorMod": "ops.FloorMod()(x, y), ops.FloorMod()(x.long() * x.long(), y.long())",
        "DivMod": "mint.div(x, y, rounding_mode='trunc'), mint.div(x.long(), y.long(), rounding_mode='trunc')",
    }
    for op, expected, found in cases(table, run_table(table, [-(2**31), -7, -1, 0, 1, 5, 2**31 - 1], np.int32)):
        np.testing.assert_array_equal(found, expected, op)


UPDATES = {
    "Assign": "ops.Assign()(self.w, g * 2)",
    "AssignAdd": "ops.AssignAdd()(self.w, g)",
    "AssignSub": "ops.AssignSub()(self.w, g)",
    "InplaceAddExt": "self.w.add_(g, alpha=2)",
    "InplaceAddsExt": "self.w.add_(0.25)",
    "InplaceMul": "self.w.mul_(g)",
    "InplaceMuls": "self.w.mul_(0.25)",
    "InplaceDiv": "self.w.div_(g)",
    "InplaceDivs": "self.w.div_(0.25)",
    "InplaceCopy": "self.w.copy_(g * 2)",
    "ScatterNdUpdate": "ops.ScatterNdUpdate()(self.w, ms.Tensor([[3], [0]]), g[5:7])",
    "ApplyAdaMax": "ops.ApplyAdaMax()(self.w, self.m, self.v, 0.81, 0.01, 0.9, 0.99, 1e-8, g)",
    "Adam": "ops.Adam(use_nesterov=True)(self.w, self.m, self.v, 0.81, 0.98, 0.01, 0.9, 0.99, 1e-8, g)",
    "AdamWeightDecay": "ops.AdamWeightDecay()(self.w, self.m, self.v, 0.01, 0.9, 0.99, 1e-8, 0.1, g)",
    "ApplyMomentum": "ops.ApplyMomentum(True, False, 3.0)(self.w, self.m, ms.Tensor(0.01), g, ms.Tensor(0.9))",
    "SGD": "ops.SGD(0.0, 0.1, True)(self.w, g, ms.Tensor(0.01), self.m, ms.Tensor(0.9), self.v)",
    "ApplyGradientDescent": "ops.ApplyGradientDescent()(self.w, 0.01, g)",
    "ApplyRMSProp": "ops.ApplyRMSProp()(self.w, self.m, self.v, 0.01, g, 0.9, 0.5, 1e-10)",
    "ApplyCenteredRMSProp": "ops.ApplyCenteredRMSProp()(self.w, self.m, self.v, self.u, g, 0.01, 0.9, 0.5, 1e-3)",
    "ApplyAdagrad": "ops.ApplyAdagrad(False)(self.w, self.m, 0.01, g * 1e-5)",
    "ApplyAdagradV2": "ops.ApplyAdagradV2(1e-3)(self.w, self.m, 0.01, g), "
    "ops.ApplyAdagradV2(0.0, False)(self.v, self.u, 0.01, g)",
    "ApplyProximalAdagrad": "ops.ApplyProximalAdagrad()(self.w, self.m, 0.1, 0.2, 0.3, g)",
    "ApplyAdadelta": "ops.ApplyAdadelta()(self.w, self.m, self.v, 0.1, 0.9, 1e-3, g)",
    "ApplyFtrl": "ops.ApplyFtrl()(self.w, self.m, self.v, g, 0.1, 0.2, 0.3, -0.5)",
    "ApplyAdamWithAmsgradV2": "ops.ApplyAdamWithAmsgradV2()(self.w, self.m, self.v, self.u, *[0.5] * 6, g)",
}


@pytest.mark.parametrize("op", UPDATES)
def test_updates_leave_the_same_weights(op):
    source = f"""
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w, self.m, self.v, self.u = (ms.Parameter(np.linspace(0, 2, 18, dtype="f"), name) for name in "wmvu")

        @ms.jit
        def construct(self, g):
            return {UPDATES[op]}

    def run(g):
        net = Net()
        net(g[5] * ops.ones_like(g)), net(g)
        return net.w, net.m, net.v, net.u
    """
    outcome = both_ways(source, np.array(SPECIALS, np.float32))
    assert op in outcome.fused
    np.testing.assert_allclose(outcome.found, outcome.expected, rtol=1e-5)


# Each with the operators that it and its gradient come to. x is [2, 4, 9, 8], and w is [4, 4, 3, 3].
LAYERS = {
    "Conv2D Conv2DBackpropInput Conv2DBackpropFilter": "ops.conv2d(x, w, stride=2, pad_mode='same')",
    "Conv2D": "ops.conv2d(x, w[:, :1], pad_mode='pad', padding=(2, 1), dilation=2, groups=4)",
    "Conv3D Conv3DBackpropInput Conv3DBackpropFilter": "ops.conv3d(x[None], w[None, :2])",
    "MaxPool MaxPoolGrad": "ops.MaxPool(3, 2, 'same')(x)",
    "MaxPool3D MaxPool3DGrad": "ops.MaxPool3D(2, 2)(x[None])",
    "MaxPoolGradWithArgmaxV2": "ops.max_pool2d(x, 3, 2, 1)",
    "MaxPool3DWithArgmax MaxPool3DGradWithArgmax": "ops.max_pool3d(x[None], 2, 2)",
    "AvgPool AvgPoolGrad": "ops.AvgPool(3, 2, 'same')(x)",
    "AvgPool3D AvgPool3DGrad": "ops.avg_pool2d(x, 3, 2, 1)",
    "AdaptiveAvgPool2D AdaptiveAvgPool2DGrad": "ops.adaptive_avg_pool2d(x, (3, 2))",
    "AdaptiveAvgPool2DGrad": "ops.adaptive_avg_pool2d(x, (4, 11))",
    "AdaptiveAvgPool3DGrad": "ops.adaptive_avg_pool3d(x, (3, 4, 2))",
    "AdaptiveMaxPool2DGrad": "ops.adaptive_max_pool2d(x, (2, 2)) + ops.adaptive_max_pool2d(x, 1)",
    "MirrorPad MirrorPadGrad": "nn.ReflectionPad2d((2, 1, 8, 7))(x)",
    "PadV3": "ops.pad(x, (1, -2, -1, 3), value=0.5)",
    "Sort TopK": "ops.sort(x, 2)[0] * x",
    "Scatter ScatterValue": "x.scatter(1, (x[:, :2] * 2).long(), x[:, 2:] * 2)",
    "Baddbmm": "mint.baddbmm(w[:, 0, :1, :1], x[0], x[1].swapaxes(1, 2), beta=0.5, alpha=2)",
    "Xlogy NanToNum": "ops.nan_to_num(ops.xlogy(x, x * x + 1))",
    "PadV3Grad": "ops.pad(x, (2, 1, -1, 3), 'reflect')",
    "ResizeNearestNeighborV2Grad": "ops.interpolate(x, size=(12, 20))",
    "ResizeBilinearGrad": "ops.interpolate(x, size=(12, 20), mode='bilinear')",
    "UpsampleNearest2DGrad": "mint.nn.functional.interpolate(x, scale_factor=2.0)",
    "GroupNormGrad": "mint.nn.functional.group_norm(x, 2, w[:, 0, 0, 0], w[:, 1, 0, 0]) * x",
    "NLLLossGrad": "mint.nn.functional.nll_loss(x[0, 0, :3], ms.Tensor([1, -100, 7]))",
    "InplaceScatterSrc": "ops.max(x, 2)[0]",
    "MatMulExt": "ops.matmul(x.half(), x[0, 0].half().T).float()",
}


@pytest.mark.parametrize(("operators", "code"), LAYERS.items(), ids=LAYERS)
def test_a_layer_and_its_gradient_fuse_whole(operators, code):
    source = f"""
    def loss(x, w):
        y = {code}
        return y * y

    run = ms.jit(ms.value_and_grad(loss, (0, 1)))
    """
    random = np.random.default_rng(0)
    # Small multiples of an eighth, whose products and sums are exact in any order.
    x, w = (random.integers(-9, 9, shape).astype(np.float32) / 8 for shape in ((2, 4, 9, 8), (4, 4, 3, 3)))
    outcome = both_ways(source, x, w)
    assert set(operators.split()) <= outcome.fused
    assert not {op: reason for op, reason in outcome.left_out.items() if "only changes a shape" not in reason}
    for expected, found in zip(outcome.expected, outcome.found, strict=True):
        np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-5)


@pytest.mark.parametrize(
    "code",
    [
        "ops.GatherD()(x, 1, i[None] * 3)",
        "ops.GatherNd()(x, -i[None])",
        "ops.ScatterNd()(i[None] * 3, x[0, :1], (2, 3))",
        "ops.UnsortedSegmentSum()(x, i * 2, 2)",
        "ops.NLLLoss()(x, -i, x[0])[0]",
        "ops.BinaryCrossEntropy()(x * 2, x, None)",
    ],
)
def test_what_mindspore_refuses_stays_an_error(code):
    source = f"@ms.jit\ndef run(x, i):\n    return {code} * 2"
    for switch in (gkfuse.mindspore.enable, gkfuse.mindspore.disable):
        switch()
        with pytest.raises((RuntimeError, ValueError)) as raised:
            load(source).run(ms.Tensor(np.ones((2, 3), "f")), ms.Tensor([0, 1], ms.int32)).asnumpy()
        assert ("gkfuse" in str(raised.value)) == (switch is gkfuse.mindspore.enable)


@pytest.mark.parametrize(
    "settings",
    ["", "beta1=0.0, weight_decay=0.1", "learning_rate=0.1, relative_step=False, scale_parameter=False"],
)
@pytest.mark.parametrize("oddity", [0.0, np.inf, np.nan])
def test_ada_factor_leaves_the_same_weights_and_state(settings, oddity):
    source = f"""
    def run(*gradients):
        weights = [ms.Parameter(g.asnumpy().clip(-1, 1) + 2, str(i)) for i, g in enumerate(gradients)]
        optimizer = nn.AdaFactor(weights, {settings})

        @ms.jit
        def step(*gs):
            return optimizer(gs)

        step(*(ops.ones_like(g) for g in gradients)), step(*gradients)
        return list(optimizer.get_parameters())
    """
    gradients = [np.random.default_rng(0).normal(size=shape).astype("f") for shape in ((9,), (5, 9), (2, 3, 4))]
    gradients[1][2] = gradients[0][2] = oddity
    outcome = both_ways(source, *gradients)
    assert "FusedAdaFactor" in outcome.fused - set(outcome.left_out)
    for expected, found in zip(outcome.expected, outcome.found, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_ada_factor_refuses_a_setting_that_is_out_of_range():
    source = """
    @ms.jit
    def run(beta, grad, *state):
        return ops.FusedAdaFactor()(ms.Tensor([1e-3, 1e-3]), 1.0, 0.9, beta, 0.0, 0.1, grad, *state)
    """
    for switch in (gkfuse.mindspore.enable, gkfuse.mindspore.disable):
        switch()
        state = [ms.Parameter(np.ones(3, "f"), name) for name in "wmrcv"]
        with pytest.raises(RuntimeError, match="gkfuse" if switch is gkfuse.mindspore.enable else "beta2t"):
            arrays_of(load(source).run(ms.Tensor(1.5), ms.Tensor(np.ones(3, "f")), *state))
        assert (state[0].asnumpy() == 1).all()


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("ops.topk(x, 2)", "order of its own"),
        ("ops.sort(x.reshape(-1))", "faster"),
        ("ops.topk(x.T, 300)", "faster"),
        ("x.scatter(1, x.long(), -x)", "faster"),
    ],
)
def test_an_operator_stays_where_mindspore_is_faster_or_has_its_own_order(code, reason):
    outcome = both_ways(f"@ms.jit\ndef run(x):\n    return {code}", np.ones((500, 8), "f"))
    assert any(reason in found for found in outcome.left_out.values())
    np.testing.assert_array_equal(outcome.found, outcome.expected)


@pytest.mark.parametrize(
    "code",
    [
        "ops.MirrorPad('REFLECT')(x, widths)",
        "G.MirrorPadGrad('SYMMETRIC')(x, widths)",
        "ops.PadV3()(x, widths, ms.Tensor(0.5))",
    ],
)
def test_captured_paddings_may_move_to_the_other_end(code):
    shape = (2, 2) if "Mirror" in code else (4,)
    source = f"""
    widths = ms.Tensor(np.reshape([1, 2, 3, 0], {shape}))

    @ms.jit
    def step(x):
        return {code}

    def run(x):
        first = step(x).copy()
        widths.copy_(ms.Tensor(np.reshape([3, 0, 1, 2], {shape})))
        return first, step(x)
    """
    outcome = both_ways(source, np.arange(72, dtype="f").reshape(8, 9))
    assert not outcome.left_out
    assert not np.array_equal(*outcome.expected)
    np.testing.assert_array_equal(outcome.found, outcome.expected)


@pytest.mark.parametrize(
    ("code", "widths", "changed"),
    [
        ("ops.MirrorPad('REFLECT')(x * 2, widths)", [[1, 1], [0, 0]], "0, 0"),
        ("ops.PadV3()(x * 2, widths, 9.0)", [0, 0, 1, 1], "2"),
    ],
)
def test_a_captured_padding_may_change_the_shape_of_a_dynamic_result(code, widths, changed):
    source = f"""
    widths = ms.Tensor({widths})

    @ms.jit
    @ms.enable_dynamic(x=ms.Tensor(shape=[None, 3], dtype=ms.float32))
    def step(x):
        return {code}

    def run(x):
        first = step(x).copy()
        widths[{changed}] = 2
        return first, step(x)
    """
    outcome = both_ways(source, np.arange(12, dtype="f").reshape(4, 3))
    assert outcome.expected[0].shape != outcome.expected[1].shape
    np.testing.assert_equal(outcome.found, outcome.expected)


@pytest.mark.parametrize(
    ("code", "before", "after"),
    [
        ("ops.MirrorPad('REFLECT')(x * 2, setting)", [[0, 0], [2, 2]], [[0, 0], [4, 0]]),
        ("ops.TopK()(x * 2, setting)[0]", [3], [2]),
    ],
)
def test_a_captured_setting_that_becomes_invalid_stays_an_error(code, before, after):
    for switch in (gkfuse.mindspore.enable, gkfuse.mindspore.disable):
        switch()
        module = load(f"setting = ms.Tensor({before})\n@ms.jit\ndef run(x):\n    return {code}")
        x = ms.Tensor([[1.0, 2.0, 3.0]])
        module.run(x).asnumpy()
        module.setting.copy_(ms.Tensor(after))
        with pytest.raises((RuntimeError, ValueError)):
            module.run(x).asnumpy()


@pytest.mark.parametrize(
    "code", ["ops.tensor_scatter_elements(x, i, updates, 0, 'add')", "ops.TensorScatterAdd()(x, i[:, None], updates)"]
)
def test_a_scatter_adds_halves_in_float32_and_keeps_what_it_does_not_name(code):
    source = f"@ms.jit\ndef run(x, i, updates):\n    return {code}"
    outcome = both_ways(source, np.float16([-60000, -0.0]), np.int32([0, 0]), np.float16([40000, 40000]))
    assert outcome.fused
    assert outcome.found[0].tobytes() == np.float16([20000, -0.0]).tobytes()


def test_an_empty_batch_leaves_the_moving_statistics_alone():
    source = """
    norm = nn.BatchNorm1d(3).set_train()
    norm.set_inputs(ms.Tensor(shape=[None, 3], dtype=ms.float32))
    """
    gkfuse.mindspore.enable(check=True)
    module = load(source)
    for rows in (4, 0, 4):
        module.norm.compile_and_run(ms.Tensor(np.ones((rows, 3), "f"))).asnumpy()
    np.testing.assert_allclose(module.norm.moving_mean.asnumpy(), 0.19, rtol=1e-6)
    np.testing.assert_allclose(module.norm.moving_variance.asnumpy(), 0.81, rtol=1e-6)


def test_the_gradient_of_a_scatter_with_static_indices_and_a_dynamic_tensor(tmp_path):
    source = """
    @ms.jit
    @ms.enable_dynamic(x=ms.Tensor(shape=[None, None], dtype=ms.float32))
    def run(x, i):
        return ms.grad(lambda x: ops.sin(ops.scatter(x, 1, i, x[:, :3] * 2)).sum())(x)
    """
    x = np.arange(10, dtype="f").reshape(2, 5)
    outcome = both_ways(source, x, np.int64([[0, 1, 2], [4, 1, 3]]), dump_dir=tmp_path)
    np.testing.assert_allclose(outcome.found, outcome.expected, rtol=1e-5)
    assert list(tmp_path.glob("*.after.gkf"))


@pytest.mark.parametrize(
    "code",
    [
        "ops.sort(x, 2)",
        "ops.adaptive_avg_pool2d(x, (2, 3))",
        "ops.adaptive_max_pool2d(x, (2, 3), True)",
        "mint.scatter(x, 3, x[..., :2].long(), 2.5)",
        "ops.nan_to_num(ops.xlogy(x, ops.acos(x)))",
        "A.Baddbmm()(x[:, 0, :, :1], x[:, 0], x[:, 1].swapaxes(1, 2), 2, 3)",
    ],
)
def test_a_dynamic_batch_may_turn_out_to_be_empty(code):
    """MindSpore's own kernels divide by zero for some of these, so they only say what the other axes are."""
    source = f"""
    class Net(nn.Cell):
        @ms.jit
        def construct(self, x):
            return {code}

    def run(*batches):
        net = Net()
        net.set_inputs(ms.Tensor(shape=[None, 2, 5, 4], dtype=ms.float32))
        return [net(x) for x in batches]
    """
    x = np.random.default_rng(0).integers(0, 9, (3, 2, 5, 4)).astype("f") / 8
    outcome = both_ways(source, x)
    assert not outcome.left_out
    gkfuse.mindspore.enable(check=True)
    empties = arrays_of(load(source).run(ms.Tensor(x[:0])))
    for expected, found, empty in zip(outcome.expected, outcome.found, empties, strict=True):
        np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-5)
        assert (empty.dtype, empty.shape) == (expected.dtype, expected[:0].shape)


@pytest.mark.parametrize("is_training", [True, False])
def test_batch_norm_with_its_gradient_and_its_moving_statistics(is_training):
    source = f"""
    def run(x, weight):
        ms.set_seed(0)
        net = nn.BatchNorm2d(3, gamma_init="uniform", moving_mean_init="uniform").set_train({is_training})

        def loss(x):
            return net(x) * weight

        return ms.jit(ms.value_and_grad(loss, 0, net.trainable_params()))(x), net.moving_mean, net.moving_variance
    """
    outcome = both_ways(source, *np.random.default_rng(0).normal(1, 2, (2, 4, 3, 5, 7)).astype(np.float32))
    assert {"BatchNorm", "BatchNormGrad"} <= outcome.fused
    for expected, found in zip(outcome.expected, outcome.found, strict=True):
        np.testing.assert_allclose(found, expected, rtol=2e-5, atol=1e-5)


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
def test_a_mirror_of_a_dynamic_tensor_stays_since_its_widths_could_change(mode):
    source = f"""
    class Net(nn.Cell):
        @ms.jit
        def construct(self, x):
            return ops.MirrorPad("{mode}")(x, ms.Tensor([[2, 1], [0, 3]]))

    def run(*images):
        net = Net()
        net.set_inputs(ms.Tensor(shape=[None, None], dtype=ms.float32))
        return [net(x) for x in images]
    """
    image = np.arange(35, dtype="f").reshape(5, 7)
    outcome = both_ways(source, image, image[:3, :4])
    assert outcome.left_out == {"MirrorPad": "its argument 'paddings' is not known until it runs"}
    for expected, found in zip(outcome.expected, outcome.found, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_fills_that_only_a_dynamic_graph_keeps():
    source = """
    class Net(nn.Cell):
        @ms.jit
        def construct(self, x):
            counted = ops.range(0, x.shape[0], 1) * x
            return ops.OnesLike()(x), ops.ZerosLike()(x), ops.TensorShape()(x) * ops.ones_like(x), counted

    def run(x):
        net = Net()
        net.set_inputs(ms.Tensor(shape=[None], dtype=ms.float32))
        return net(x)
    """
    outcome = both_ways(source, np.array(SPECIALS, np.float32))
    assert {"OnesLike", "ZerosLike", "TensorShape", "Range"} <= outcome.fused
    np.testing.assert_array_equal(outcome.found, outcome.expected)


# MindSpore has no kernel for these on the CPU, or folds them before gkfuse sees the graph. Only a file holds them.
ONLY_IN_FILES = """TensorAdd GatherV2 StackExt View TensorMove Clone Zeros Ones ScalarToTensor TupleToTensor
InplaceSubExt InplaceSubScalar InplaceClampScalar InplaceClampTensor InplaceMaskedFillScalar InplaceMaskedFillTensor
InplaceReLU InplaceSiLU InplaceSigmoid InplaceTanh InplaceExp InplaceLog InplaceFloor InplaceSign InplaceFillScalar
InplaceFillTensor InplaceZero InplaceDivMod InplaceDivMods InplaceFloorDivide InplaceFloorDivides
InplaceRemainderTensorTensor InplaceRemainderTensorScalar tuple_to_array FloorDivScalar Roll Conv2DTranspose
AcosExt AsinExt AtanExt BitwiseOrTensor Arange"""


def test_every_rule_that_the_plugin_follows_is_tested_here():
    source = "".join(file.read_text() for file in (Path(__file__).parents[3] / "dialects/mindspore").glob("*.cc"))
    lists = re.findall(r'\badd(?:_alike)?\(\{("[^}]*)\}(?!,\s*kept)', source)
    taken = set(re.findall(r'"(\w+)"', " ".join(lists)))
    tested = {
        *EXACT,
        *ROUNDED,
        *FINITE,
        *UPDATES,
        "BatchNorm",
        "BatchNormGrad",
        "FusedAdaFactor",
        "OnesLike",
        "Range",
        "ZerosLike",
    }
    tested |= {"TensorShape", *" ".join(LAYERS).split()}
    assert len(taken) > 100
    assert taken - tested == set(ONLY_IN_FILES.split())
