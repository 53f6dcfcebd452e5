import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cases import CASES, listed
from program import gkfuse, operator_table, results_of, run

from gkfuse import Graph, ops

ONLY_INTEGERS_ON_ASCEND = {"FloorDiv", "FloorDivide", "FloorMod", "Remainder"}


def save(case):
    graph = Graph()
    inputs = {f"x{i}": np.asarray(x) for i, x in enumerate(case.operands)}
    operands = [graph.input(name, x.shape, x.dtype) for name, x in inputs.items()]
    for i, result in enumerate(listed(getattr(ops, case.op)(*operands, **case.attrs))):
        graph.output(ops.Identity(result), f"y{i}")
    graph.save("g.gkf")
    return inputs


@pytest.mark.parametrize("target", ["cpu", "ascend"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
def test_an_operator_agrees_with_its_reference_or_is_listed_as_refused(case, target):
    inputs = save(case)
    lacks_floats = target == "ascend" and case.op in ONLY_INTEGERS_ON_ASCEND
    if target not in operator_table()[case.op]["targets"] or lacks_floats:
        Path("in").mkdir()
        for name, array in inputs.items():
            np.save(f"in/{name}.npy", array)
        assert re.search("the NPU|only a library", run("g.gkf", "--target", target, status=3).stderr)
        return
    results = results_of("g.gkf", inputs, "--target", target)
    for i, expected in enumerate(case.expected()):
        found = results[f"y{i}"]
        assert found.shape == np.shape(expected)
        tolerance = 1e-3 if found.dtype == np.float16 else 1e-5
        scale = np.abs(np.nan_to_num(expected * 1.0, posinf=0, neginf=0)).max()
        np.testing.assert_allclose(found * 1.0, expected * 1.0, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize("op", ["Expm1", "Erfc", "Atan", "Asin", "Sinh", "Cosh", "Atan2"])
def test_a_function_that_is_a_formula_keeps_its_relative_accuracy(op):
    case = next(case for case in CASES if case.op == op)
    np.testing.assert_allclose(results_of("g.gkf", save(case))["y0"], case.expected()[0], rtol=1e-6)


def test_a_text_attribute_ignores_letter_case_and_takes_no_unknown_value():
    defaults = re.findall(r"\| `(\w+)\(.*; (.*)\)` \|", gkfuse("ops", "--markdown").stdout)
    texts = {op: re.findall(r"(\w*(?:format|mode|reduction|approximate))=([A-Za-z]+)", attrs) for op, attrs in defaults}
    tried = set()
    for case in CASES:
        for name, default in texts.get(case.op, []):
            if default in ("true", "false", "DefaultFormat"):
                continue
            name = "data_format" if name == "format" and "data_format" in case.attrs else name
            save(replace(case, attrs=case.attrs | {name: case.attrs.get(name, default).swapcase()}))
            with pytest.raises(ValueError, match="found 'other'"):
                save(replace(case, attrs=case.attrs | {name: "other"}))
            tried.add(case.op)
    assert tried >= {"BiasAdd", "BinaryCrossEntropyWithLogitsBackward", "Conv2D", "GeluExt", "NewIm2Col", "PadV3"}


@pytest.mark.parametrize(
    ("op", "setting"),
    [("SmoothL1Loss", {"beta": 0.0}), ("SmoothL1LossGrad", {"beta": 0.0})]
    + [(op, {"reduction": "batchmean"}) for op in ("NLLLoss", "NLLLossGrad", "SmoothL1Loss", "BinaryCrossEntropy")],
)
def test_a_loss_refuses_the_settings_that_mindspore_refuses(op, setting):
    case = next(case for case in CASES if case.op == op)
    with pytest.raises(ValueError, match=next(iter(setting))):
        save(replace(case, attrs=case.attrs | setting))


def test_each_operator_with_an_operand_has_a_case():
    table = operator_table().values()
    assert {op["name"] for op in table if op["targets"] and op["operands"]} == {case.op for case in CASES}
