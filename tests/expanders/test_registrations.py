"""Each registered type and layout gives what plain float32 tensors do, which test_catalogue.py checks."""

from pathlib import Path

import numpy as np
import pytest
from program import operator_table, results_of

from gkfuse import jit, ops
from kernel_json import KernelWriter, tensor

RANKS = {"NC1HWC0": 4, "FRACTAL_Z": 4, "C1HWNCoC0": 4, "NDC1HWC0": 5, "FRACTAL_Z_3D": 5}


def stored(x, layout):
    if layout in RANKS and x.ndim == 1:
        x = x.reshape(1, -1, *[1] * (RANKS[layout] - 2))
    c0 = 32 if x.itemsize == 1 else 16

    def split(x, axis, block):
        padded = np.pad(x, [(0, -n % block * (i == axis)) for i, n in enumerate(x.shape)])
        return padded.reshape(*x.shape[:axis], -1, block, *x.shape[axis + 1 :])

    if layout == "FRACTAL_NZ":
        return np.einsum("...aibj->...baij", split(split(x, x.ndim - 1, c0), x.ndim - 2, 16))
    if layout not in RANKS:
        return x
    image = np.einsum("nbcd...->ndb...c" if x.ndim == 5 else "nbc...->nb...c", split(x, 1, c0))
    if layout == "C1HWNCoC0":
        return np.einsum("nbhwc,ck->bhwnck", image, np.eye(c0, dtype=x.dtype))
    if layout.startswith("FRACTAL_Z"):
        return np.einsum("ank...->kan...", split(image.reshape(len(x), -1, c0), 0, 16))
    return image


def example(op, image):
    """The operands' shapes, and the attributes."""
    vector, row = (image[1],), (*image[:-1], 1)
    pooling = {"kernel_size": 2, "strides": 2}
    pooled = (*image[:2], *(n // 2 for n in image[2:]))
    return {
        "Adam": ([image] * 3 + [(1,)] * 6 + [image], {}),
        "ApproximateEqual": ([image] * 2, {"tolerance": 0.3}),
        "BNTrainingUpdateGrad": ([image, image, vector, vector], {}),
        "BinaryCrossEntropy": ([image] * 3, {"reduction": "none"}),
        "Concat": ([image] * 2, {"axis": 0}),
        "ConfusionTransposeD": ([image], {"perm": [1, 0], "shape": [2 * 19, 4 * 6], "transpose_first": False}),
        "Conv3DBackpropInput": ([(19, 3, 2, 2, 2), image], {"input_size": [2, 3, 5, 5, 7]}),
        "CorrectionMulGrad": ([image, image, vector, vector], {"channel_axis": 1}),
        "CusBatchMatMul": ([image[1:]] * 2, {}),
        "CusMatMulCubeDenseLeft": ([(19, 19), (19, 35), (35,)], {}),
        "DepthToSpace": ([(2, 3, 5, 8)], {"block_size": 2, "format": "NHWC"}),
        "FakeQuantPerLayer": ([image, (1,), (1,)], {"symmetric": True, "num_bits": 3}),
        "LayerNormXBackprop": ([image, image, row, row, image[-1:]], {}),
        "MaxPool3DGrad": ([image, pooled, pooled], pooling),
        "MaxPoolGradWithArgmax": ([image, pooled, pooled], pooling),
        "ParallelConcat": ([(1, *image[1:])] * 2, {}),
        "ReduceMin": ([image], {"axis": [0], "keep_dims": True}),
        "SparseApplyFtrl": ([image] * 4 + [(2,)], {"lr": 0.1, "l1": 0.2, "l2": 0.3, "lr_power": -0.5}),
        "Stack": ([image] * 2, {"axis": 1}),
        "StridedSlice": ([image], {"begin": [0, 17], "end": [2, 2], "strides": [1, -3]}),
    }.get(op["name"], ([image] * len(op["operands"]), {}))


def add_combination(writer, op, combination, inputs, expected):
    random = np.random.default_rng(0)
    is_volume = any(RANKS.get(port["layout"]) == 5 for port in combination["operands"])
    shapes, attrs = example(op, (2, 19, 4, 4, 6) if is_volume else (2, 19, 4, 6))
    # A repeated operand is listed once.
    ports = (combination["operands"] * len(shapes))[: len(shapes)]
    arrays = [random.integers(1, 8, shape) for shape in shapes]
    arrays = [
        x / 8 if "float" in p["type"] else x > 3 if p["type"] == "bool" else x - 1
        for x, p in zip(arrays, ports, strict=True)
    ]
    if op["name"] == "SparseApplyFtrl":
        arrays[-1] %= shapes[0][0]
    arrays = [x.astype(port["type"]) for x, port in zip(arrays, ports, strict=True)]

    def describe(name, array, port):
        data = stored(array.astype(port["type"]), port["layout"])
        return data, {**tensor(name, data.shape, port["type"]), "format": port["layout"], "ori_shape": array.shape}

    operands = []
    for array, port in zip(arrays, ports, strict=True):
        name = f"x{len(inputs)}"
        inputs[name], description = describe(name, array, port)
        operands.append(description)
    writer.inputs += operands
    if op["name"] == "ReduceMin":  # A basic operator's axes are stored axes.
        arrays = [inputs[name]]

    plain = [x.astype(np.float32) if x.dtype.kind == "f" else x for x in arrays]
    results = jit(lambda *xs: getattr(ops, op["name"])(*xs, **attrs))(*plain)
    outputs = []
    writer.describe(op["name"], operands, outputs, attrs)
    for i, (result, port) in enumerate(
        zip(results if isinstance(results, tuple) else [results], combination["results"], strict=True)
    ):
        name = f"y{len(expected)}"
        data, description = describe(
            name, result, port | ({"layout": "DefaultFormat"} if op["name"] == "ReduceMin" else {})
        )
        expected[operands[i]["tensor_name"] if op["writes"] else name] = data
        outputs.append(description | {"format": port["layout"]})
    return [] if op["writes"] else outputs


@pytest.mark.parametrize(
    "op", [op for op in operator_table().values() if "registration" in op], ids=lambda op: op["name"]
)
def test_each_registered_type_and_layout_runs(op):
    writer, inputs, expected, outputs = KernelWriter("g"), {}, {}, []
    for combination in op["registration"]["combinations"]:
        outputs += add_combination(writer, op, combination, inputs, expected)
    results = results_of(writer.write(Path("g.json"), outputs), inputs)
    assert results.keys() == expected.keys()
    for name, found in results.items():
        assert (found.dtype, found.shape) == (expected[name].dtype, expected[name].shape)
        tolerance = 1e-3 if found.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(found * 1.0, expected[name] * 1.0, rtol=tolerance, atol=1e-6, err_msg=name)
