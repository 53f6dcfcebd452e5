"""Each operator that gkfuse takes, against MindSpore's own kernel."""

import re
from pathlib import Path

import numpy as np
import pytest
from host import both_ways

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
    "Cast": "y.astype(ms.float16), y.astype(ms.float64), y.astype(ms.bool_), (y > 0).astype(ms.int8)",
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
}

# These may round in another way, but must agree on NaN and infinities.
ROUNDED = {
    "MatMul": "ops.MatMul()(x, y), ops.MatMul(True, True)(x[:7], y[:5, :7]), ops.MatMul(False, True)(x[1:2], y)",
    "BatchMatMul": "ops.BatchMatMul(True)(t, t), ops.BatchMatMul(False, True)(t, t[:, :5])",
    "MatMulExt": "A.MatMulExt()(t, t[0].T)",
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
}


@pytest.mark.parametrize("op", UPDATES)
def test_updates_leave_the_same_weights(op):
    source = f"""
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w, self.m, self.v = (ms.Parameter(np.linspace(0, 2, 18, dtype="f"), name) for name in "wmv")

        @ms.jit
        def construct(self, g):
            return {UPDATES[op]}

    def run(g):
        net = Net()
        net(g[5] * ops.ones_like(g)), net(g)
        return net.w, net.m, net.v
    """
    outcome = both_ways(source, np.array(SPECIALS, np.float32))
    assert op in outcome.fused
    np.testing.assert_allclose(outcome.found, outcome.expected, rtol=1e-5)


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


def test_fills_that_only_a_dynamic_graph_keeps():
    source = """
    class Net(nn.Cell):
        @ms.jit
        def construct(self, x):
            return ops.OnesLike()(x), ops.ZerosLike()(x)

    def run(x):
        net = Net()
        net.set_inputs(ms.Tensor(shape=[None], dtype=ms.float32))
        return net(x)
    """
    outcome = both_ways(source, np.array(SPECIALS, np.float32))
    assert {"OnesLike", "ZerosLike"} <= outcome.fused
    np.testing.assert_array_equal(outcome.found, outcome.expected)


# MindSpore has no kernel for these on the CPU, or folds them before gkfuse sees the graph. Only a file holds them.
ONLY_IN_FILES = """TensorAdd GatherV2 StackExt View TensorMove Clone Zeros Ones ScalarToTensor TupleToTensor
InplaceSubExt InplaceSubScalar InplaceClampScalar InplaceClampTensor InplaceMaskedFillScalar InplaceMaskedFillTensor
InplaceReLU InplaceSiLU InplaceSigmoid InplaceTanh InplaceExp InplaceLog InplaceFloor InplaceSign InplaceFillScalar
InplaceFillTensor InplaceZero InplaceDivMod InplaceDivMods InplaceFloorDivide InplaceFloorDivides
InplaceRemainderTensorTensor InplaceRemainderTensorScalar tuple_to_array"""


def test_every_rule_that_the_plugin_follows_is_tested_here():
    source = "".join(file.read_text() for file in (Path(__file__).parents[3] / "dialects/mindspore").glob("*.cc"))
    lists = re.findall(r'\badd(?:_alike)?\(\{("[^}]*)\}(?!,\s*(?:kept|windowed|average))', source)
    taken = set(re.findall(r'"(\w+)"', " ".join(lists)))
    tested = {*EXACT, *ROUNDED, *FINITE, *UPDATES, "BatchNorm", "BatchNormGrad", "OnesLike", "ZerosLike"}
    assert len(taken) > 100
    assert taken - tested == set(ONLY_IN_FILES.split())
