"""Times single operators beside PyTorch's own and a plain copy, and writes a table. Each keeps its best round."""

import argparse
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional, grad

from kernel_json import KernelWriter, tensor
from timing import KEEP_MEMORY, THREADS, Times, bench, median_seconds, replace_table

Shape = Sequence[int]


@dataclass
class Case:
    op: str
    shapes: Sequence[Shape]
    peer: Callable[..., Any]
    attrs: dict[str, Any]

    def operands(self) -> list[Any]:
        """A gather's second operand picks rows of its first."""
        if self.op == "Gather":
            return [torch.rand(self.shapes[0]), torch.randint(self.shapes[0][0], self.shapes[1], dtype=torch.int32)]
        return [torch.rand(shape) for shape in self.shapes]

    def write(self, folder: Path) -> int:
        """Saves it with its inputs, and returns the bytes of its result."""
        writer, operands = KernelWriter(self.op), self.operands()
        for i, x in enumerate(operands):
            writer.input(f"x{i}", x.shape, x.numpy().dtype.name)
            np.save(folder / f"x{i}.npy", x.numpy())
        result = self.peer(*operands)
        writer.describe(self.op, writer.inputs, [tensor("y", result.shape)], self.attrs)
        writer.write(folder / "graph.json", [tensor("y", result.shape)])
        return int(result.nbytes)


def convolution(image: Shape, filters: int, size: int, stride: int = 1, groups: int = 1) -> Case:
    weight = (filters, image[1] // groups, size, size)
    peer = partial(functional.conv2d, stride=stride, padding=size // 2, groups=groups)
    return Case("Conv2D", [image, weight], peer, {"stride": stride, "pad_list": [size // 2] * 4, "groups": groups})


def pooling(op: str, peer: Callable[..., Any], size: int, padding: int) -> Case:
    settings = {"kernel_size": size, "strides": 2, "pad_list": [padding] * 4}
    return Case(op, [(16, 64, 112, 112)], partial(peer, kernel_size=size, stride=2, padding=padding), settings)


def pooling_gradient(x: Any, _y: Any, dy: Any) -> Any:
    """Like gkfuse's, it has to find the maxima."""
    return functional.max_unpool2d(dy, functional.max_pool2d(x, 2, return_indices=True)[1], 2)


def im2col(x: Any) -> Any:
    return functional.pad(x, (1,) * 4).unfold(2, 3, 1).unfold(3, 3, 1).permute(1, 4, 5, 0, 2, 3).contiguous()


MATRIX, IMAGE, FILTERS = (3072, 2048), (16, 64, 56, 56), (64, 64, 3, 3)
SAME = {"pad_mode": "same"}
MOVEMENT = {
    "Transpose": Case("Transpose", [MATRIX], lambda x: x.T.contiguous(), {"perm": [1, 0]}),
    "Transpose of heads": Case(
        "Transpose", [(64, 128, 12, 64)], lambda x: x.swapaxes(1, 2).contiguous(), {"perm": [0, 2, 1, 3]}
    ),
    "CusTranspose02314": Case("CusTranspose02314", [(32, 64, 56, 56)], lambda x: x.movedim(1, 3).flatten(0, 2), {}),
    "Concat": Case("Concat", [(8192, 512), (8192, 200)], lambda *xs: torch.cat(xs, 1), {"axis": 1}),
    "Stack": Case("Stack", [(2048, 1024)] * 3, lambda *xs: torch.stack(xs, 1), {"axis": 1}),
    "StridedSlice": Case(
        "StridedSlice",
        [(6144, 2048)],
        lambda x: x[::2, 5:-5].contiguous(),
        {"begin": [0, 5], "end": [6144, -5], "strides": [2, 1]},
    ),
    "PadV3": Case("PadV3", [(32, 64, 56, 56)], lambda x: functional.pad(x, (1,) * 4), {"paddings": [1] * 4}),
    "Tile": Case("Tile", [(3072, 512)], lambda x: x.repeat(1, 4), {"multiples": [1, 4]}),
    "Gather": Case("Gather", [(30_000, 768), (8192,)], lambda x, i: x.index_select(0, i), {}),
    "DepthToSpace": Case(
        "DepthToSpace", [(32, 64, 56, 56)], lambda x: functional.pixel_shuffle(x, 2), {"block_size": 2}
    ),
    "ThorIm2Col": Case("ThorIm2Col", [(4, 64, 56, 56)], im2col, {"kernel_size": 3, **SAME}),
}
WINDOWS = {
    "Conv2D 7x7, 3 to 64 at 224, stride 2": convolution((8, 3, 224, 224), 64, 7, 2),
    "Conv2D 3x3, 64 at 56": convolution(IMAGE, 64, 3),
    "Conv2D 3x3, 128 at 56, stride 2": convolution((16, 128, 56, 56), 128, 3, 2),
    "Conv2D 3x3, 256 at 14": convolution((16, 256, 14, 14), 256, 3),
    "Conv2D 3x3, 512 at 7": convolution((16, 512, 7, 7), 512, 3),
    "Conv2D 1x1, 64 to 256 at 56": convolution(IMAGE, 256, 1),
    "Conv2D 3x3, depthwise 144 at 56": convolution((16, 144, 56, 56), 144, 3, groups=144),
    "Conv2DBackpropInput": Case(
        "Conv2DBackpropInput",
        [IMAGE, FILTERS],
        lambda dy, w: grad.conv2d_input(IMAGE, w, dy, padding=1),
        {"input_size": IMAGE, **SAME},
    ),
    "Conv2DBackpropInput, stride 2": Case(
        "Conv2DBackpropInput",
        [(16, 64, 28, 28), FILTERS],
        lambda dy, w: grad.conv2d_input(IMAGE, w, dy, 2, 1),
        {"input_size": IMAGE, "stride": 2, "pad_list": [1] * 4},
    ),
    "Conv2DBackpropFilter": Case(
        "Conv2DBackpropFilter",
        [IMAGE, IMAGE],
        lambda dy, x: grad.conv2d_weight(x, FILTERS, dy, padding=1),
        {"filter_size": FILTERS, **SAME},
    ),
    "Conv3D 3x3x3, 32 at 16x28x28": Case(
        "Conv3D", [(2, 32, 16, 28, 28), (32, 32, 3, 3, 3)], partial(functional.conv3d, padding=1), SAME
    ),
    "MaxPool 3x3, stride 2": pooling("MaxPool", functional.max_pool2d, 3, 1),
    "AvgPool 2x2": pooling("AvgPool", functional.avg_pool2d, 2, 0),
    "MaxPoolGrad 2x2": Case(
        "MaxPoolGrad", [(16, 64, 112, 112), IMAGE, IMAGE], pooling_gradient, {"kernel_size": 2, "strides": 2}
    ),
}
CASES = MOVEMENT | WINDOWS


def time_peers(name: str, size: int) -> Times:
    torch.set_num_threads(THREADS)
    times = {"PyTorch": median_seconds(partial(CASES[name].peer, *CASES[name].operands()))}
    if name in MOVEMENT:
        times["copy"] = median_seconds(partial(torch.empty(size // 4).copy_, torch.ones(size // 4)))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/bin/gkfuse"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--page", type=Path, default=Path("docs/performance.md"), help="its table is replaced")
    options = parser.parse_args()

    os.environ.update(KEEP_MEMORY)
    rows = [["Operator", "gkfuse, ms", "PyTorch", "copy"]]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as peers, tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            size = case.write(Path(folder))
            rounds = [
                {"gkfuse": bench(options.program, Path(folder, "graph.json"), "--inputs", folder)["seconds"]}
                | peers.submit(time_peers, name, size).result()
                for _ in range(options.rounds)
            ]
            best = {system: min(each[system] for each in rounds) for system in rounds[0]}
            ratios = [f"{best[peer] / best['gkfuse']:.2f}" if peer in best else "" for peer in rows[0][2:]]
            rows.append([name, f"{best['gkfuse'] * 1e3:.1f}", *ratios])
    replace_table(options.page, "operator", rows)


if __name__ == "__main__":
    main()
