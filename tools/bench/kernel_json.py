"""Writes graphs as MindSpore's kernel JSON, for the examples, the benchmarks and the tests."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Tensor = dict[str, Any]


def tensor(name: str, shape: Sequence[int], dtype: str = "float32") -> Tensor:
    return {"tensor_name": name, "data_type": dtype, "shape": list(shape)}


def literal(value: float, dtype: str = "float32") -> Tensor:
    return {**tensor("literal", [1], dtype), "value": value}


class KernelWriter:
    def __init__(self, name: str) -> None:
        self.name = name
        self.inputs: list[Tensor] = []
        self.ops: list[dict[str, Any]] = []

    def input(self, name: str, shape: Sequence[int], dtype: str = "float32") -> Tensor:
        self.inputs.append(tensor(name, shape, dtype))
        return self.inputs[-1]

    def op(
        self, op: str, operands: Sequence[Tensor], name: str = "", shape: Sequence[int] | None = None, **attrs: object
    ) -> Tensor:
        """Declares the first result, by default with the first operand's shape."""
        like = operands[0]
        result = tensor(name or f"t{len(self.ops)}", like["shape"] if shape is None else shape, like["data_type"])
        self.describe(op, operands, [result], attrs)
        return result

    def describe(self, op: str, operands: Sequence[Tensor], results: Sequence[Tensor], attrs: dict[str, Any]) -> None:
        self.ops.append(
            {
                "name": op,
                "input_desc": [[operand] for operand in operands],
                "output_desc": results,
                "attr": [{"name": key, "value": value} for key, value in attrs.items()],
            }
        )

    def write(self, path: Path, outputs: Sequence[Tensor]) -> Path:
        """One operator a line."""

        def lines(items: Sequence[object]) -> str:
            return "[\n  " + ",\n  ".join(json.dumps(item, ensure_ascii=False) for item in items) + "\n]"

        fields = {
            "op": json.dumps(self.name),
            "input_desc": lines([[x] for x in self.inputs]),
            "op_desc": lines(self.ops),
            "output_desc": lines(outputs),
        }
        path.write_text("{" + ",\n".join(f'"{key}": {text}' for key, text in fields.items()) + "}\n", "utf-8")
        return path
