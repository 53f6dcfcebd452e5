"""Kernel JSON is understood, refused or warned of. Nothing in it is passed over in silence."""

import json
from pathlib import Path

import numpy as np
import pytest
from program import gkfuse, results_of, run

from kernel_json import literal, tensor

X = np.arange(8, dtype=np.float32).reshape(2, 2, 2)


def kernel(op, inputs=1, shape=X.shape, dtype="float32", **attrs):
    x, y = tensor("x", X.shape), tensor("y", shape, dtype)
    listed = [{"name": name, "value": value} for name, value in attrs.items()]
    node = {"name": op, "input_desc": [[x] * inputs], "output_desc": [y], "attr": listed}
    return {"op": "g", "input_desc": [[x]], "op_desc": [node], "output_desc": [y]}


def written(description, old="", new=""):
    Path("g.json").write_text(json.dumps(description).replace(old, new))
    return "g.json"


@pytest.mark.parametrize("recase", [str.upper, str.lower, str.title])
def test_letter_case_makes_no_difference(recase):
    x, bias, total = tensor("x", X.shape), tensor("1", [2]), tensor("2", [2, 2])
    nodes = [
        {"name": "ReduceSum", "input_desc": [x], "output_desc": [bias], "attr": [{"name": "axis", "value": [0, 1]}]},
        {"name": "ReduceMax", "input_desc": [x], "output_desc": [total], "attr": [{"name": "axis", "value": 2}]},
        {"name": "BiasAdd", "input_desc": [x, bias], "output_desc": [tensor("3", X.shape)]},
        {"name": "BiasAdd", "input_desc": [x | {"format": "NHWC"}, bias], "output_desc": [tensor("4", X.shape)]},
    ]
    nodes[2]["attr"] = [{"name": "data_format", "value": "NHWC"}]
    outputs = [node["output_desc"][0] for node in nodes[1:]]
    Path("g.json").write_text(recase(json.dumps({"input_desc": [x], "op_desc": nodes, "output_desc": outputs})))
    results = results_of("g.json", {recase("x"): X})
    np.testing.assert_array_equal(results["2"], X.max(2))
    for name in "34":
        np.testing.assert_array_equal(results[name], X + X.sum((0, 1)))
    assert "warning" not in run().stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"attr"', '"attrs"', "unknown key 'attrs'; did you mean 'attr'?"),
        ('"attr"', '"attributes"', "unknown key 'attributes'; did you mean 'attr'?"),
        ('"attr"', '"Attr": [], "attr"', "the key 'attr' stands twice"),
        ('"attr"', '"transpose_a": true, "attr"', "'transpose_a' belongs in the list 'attr'"),
        ('"value"', '"vlaue"', "unknown key 'vlaue'; did you mean 'value'?"),
        ('"value"', '"setting"', "attribute 'transpose_b': expected a number"),
        ("op_desc", "op_descs", "it has no 'op_desc', only 'op_descs'"),
        ("transpose_b", "transpos_b", "no attribute 'transpos_b'; did you mean 'transpose_b'?"),
        ("transpose_b", "batch_rnak", "did you mean 'batch_rank'?"),
        ("float32", "flaot32", "unknown element type 'flaot32'; did you mean 'float32'?"),
        ('"shape"', '"fromat": "NHWC", "shape"', "unknown key 'fromat'; did you mean 'format'?"),
        ('"shape"', '"format": "FRACTAL-NZ", "shape"', "unknown format 'FRACTAL-NZ'; did you mean 'FRACTAL_NZ'?"),
    ],
)
def test_a_slip_is_an_error(old, new, message):
    assert message in gkfuse("opt", written(kernel("BatchMatMul", 2, transpose_b=True), old, new), status=2).stderr


@pytest.mark.parametrize(
    ("description", "status", "message"),
    [
        (kernel("Sofmax"), 3, "did you mean 'Softmax'?"),
        (kernel("Softmax", batch_rank=1), 3, "'batch_rank' other than 0"),
        (kernel("Softmax", keep_dims=True), 3, "'keep_dims' has a meaning in MindSpore"),
        (kernel("Round", decimals=2), 3, "'decimals' other than 0"),
        (kernel("Softmax", axes=[0]), 2, "did you mean 'axis'?"),
        (kernel("Softmax", axis=0, Axis=1), 2, "'axis' and 'Axis' contradict each other"),
        (kernel("BatchMatMul", 2, transpose_a=False, transpose_x1=True), 2, "contradict each other"),
        (kernel("GeluExt", approximate="tahn"), 2, "found 'tahn'; did you mean 'tanh'?"),
        (kernel("Cast", dst_type="float16"), 2, "'dst_type': it is float16, but 'y' is declared as float32"),
        (kernel("Cast", dst_type=34), 2, "it is int32"),
        (kernel("BatchMatMul", 2, dst_type="float16"), 2, "it is float16"),
        (kernel("TransData", src_format="NCHW", dst_format="HWCN"), 3, "from NCHW to HWCN"),
    ],
)
def test_an_attribute_that_could_change_the_result_is_an_error(description, status, message):
    assert message in gkfuse("opt", written(description), status=status).stderr


@pytest.mark.parametrize(("asked", "status"), [([4, 2], 0), ([-1, 2], 0), ([2, 4], 2), ([8], 2)])
def test_a_shape_must_agree_with_the_declaration(asked, status):
    description = kernel("Reshape", shape=[4, 2])
    description["op_desc"][0]["input_desc"].append([literal(0, "int64") | {"shape": [len(asked)], "value": asked}])
    assert ("'y' is declared as [4,2]" in gkfuse("opt", written(description), status=status).stderr) == (status != 0)


def test_bookkeeping_and_neutral_values_are_quiet():
    description = kernel("Round", decimals=0, batch_rank=0, visited=True, data_format=["NCHW"], dst_type="Float32")
    assert gkfuse("opt", written(description | {"process": "cuda"})).stderr == ""


def test_any_other_name_is_named_once():
    description = kernel("Neg", colour="red") | {"author": "me"}
    description["op_desc"].append(description["op_desc"][0] | {"output_desc": [tensor("z", X.shape)]})
    lines = gkfuse("opt", written(description, '"shape"', '"unit": "m", "shape"')).stderr.splitlines()
    names = ["key 'author'", "key 'unit'", "attribute 'colour'"]
    assert lines == [f"gkfuse: warning: the unknown {name} is ignored" for name in names]
