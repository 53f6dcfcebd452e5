"""From a MindSpore model to source for the NPU, and back into MindSpore. All results are simulated."""

import ctypes
import importlib
import subprocess
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from host import both_ways, load
from program import MAKE_TEST
from program import gkfuse as command

import gkfuse.mindspore
import networks

DECODING = """
import networks

class Step(networks.DecoderLayer):
    def construct(self, x, keys, values):
        query, key, value = ops.split(self.attend(self.norm1(x)).reshape(12, 1, 16), 4)
        keys, values = ops.concat((keys, key), 1), ops.concat((values, value), 1)
        weights = ops.softmax(ops.matmul(query, keys.swapaxes(1, 2)) * self.scale)
        x = x + self.mix(ops.matmul(weights, values).reshape(x.shape))
        y = self.norm2(x)
        return x + self.down(ops.silu(self.gate(y)) * self.up(y)), keys, values

def run(*inputs):
    step = Step(64, 4)
    cache = ms.Tensor(shape=[4, None, 16], dtype=ms.float32)
    step.set_inputs(inputs[0], cache, cache)
    return step.compile_and_run(*inputs)
"""


def assert_is_whole_and_right(folder):
    (listing,) = folder.glob("ascend/*/regions.txt")
    assert not [line for line in listing.read_text().splitlines() if ": " in line and "needs no kernel" not in line]
    regions = list(listing.parent.glob("Fused_*"))
    command("replay", *regions, "--target", "ascend")
    return regions


@pytest.mark.parametrize("make", [networks.bert, networks.gpt, networks.resnet])
def test_a_training_step_leaves_no_operator_out(make, tmp_path):
    gkfuse.mindspore.enable(target="ascend", dump_dir=tmp_path)
    job = make(8)
    job.compile_step()(*map(ms.Tensor, job.batch(np.random.default_rng(0)))).asnumpy()
    assert_is_whole_and_right(tmp_path)


def test_a_decoding_step_has_kernels_for_every_length(tmp_path):
    gkfuse.mindspore.enable(target="ascend", dump_dir=tmp_path)
    load(DECODING).run(*(ms.Tensor(np.ones(shape, "f")) for shape in ((1, 64), (4, 9, 16), (4, 9, 16))))
    (region,) = assert_is_whole_and_right(tmp_path)
    assert "const int64_t* sizes" in (region / f"{region.name}.h").read_text()


def test_the_constants_of_a_job_are_written_too(tmp_path):
    both_ways(
        "@ms.jit\ndef run(x):\n    return x + ms.Tensor([0.5, 1.5, 2.5])",
        np.ones(3, "f"),
        dump_dir=tmp_path,
        target="ascend",
    )
    (constant,) = tmp_path.glob("ascend/*/constants/*.npy")
    assert f"which holds constants/{constant.name}" in (constant.parents[1] / "regions.txt").read_text()
    assert np.load(constant).tolist() == [0.5, 1.5, 2.5]


def test_the_listing_says_what_the_npu_lacks(tmp_path):
    source = "@ms.jit\ndef run(x):\n    return ops.exp(ops.tanh(x).astype(ms.float64))"
    assert "Exp" in both_ways(source, np.ones(7, "f"), dump_dir=tmp_path, target="ascend").fused  # On the CPU.
    (listing,) = tmp_path.glob("ascend/*/regions.txt")
    assert "= Exp of" in listing.read_text()


def test_mindspore_calls_an_exported_model_through_its_wrapper(tmp_path, monkeypatch):
    """The library runs on the stand-ins for the device, and MindSpore on the CPU."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("out")
    net = ms.nn.SequentialCell(ms.nn.Embedding(50, 32), ms.nn.Dense(32, 24, activation="tanh"))
    ms.export(net, ms.Tensor(shape=[None], dtype=ms.int32), file_name="model", file_format="MINDIR")
    command("compile", "model.mindir", "--target", "ascend", "-o", "out")
    subprocess.run([MAKE_TEST, "out"], check=True)
    compile(Path("out/model_torch.py").read_text(), "model_torch.py", "exec")

    ctypes.CDLL(MAKE_TEST.parent / "cann/lib64/libascendcl.so")  # CANN puts its own on the search path.
    wrapper = importlib.import_module("model_mindspore")
    for length in (3, 70):
        tokens = ms.Tensor(np.arange(length, dtype=np.int32) % 50)
        np.testing.assert_allclose(wrapper.run(tokens)[0].asnumpy(), net(tokens).asnumpy(), atol=1e-6)
    with pytest.raises(IndexError):
        wrapper.run(ms.Tensor([50], ms.int32))
    with pytest.raises(ValueError, match=r"to be int32\[1\]"):
        wrapper.run(ms.Tensor([1.0]))
