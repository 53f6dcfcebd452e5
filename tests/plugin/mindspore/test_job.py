"""Options, reports, and what happens around a job."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from host import both_ways
from program import ROOT
from program import gkfuse as command

import gkfuse.mindspore

X = np.linspace(-1, 1, 40, dtype=np.float32)
CHAIN = "@ms.jit\ndef run(x):\n    return ops.asinh(ops.relu(x * x + x))"
SCRIPT = """
import mindspore as ms, numpy as np, gkfuse.mindspore
from mindspore import nn, ops

@ms.jit
def step(x):
    return x * x + x

x = ms.Tensor(np.arange(4, dtype="f"))
"""


def run_script(body, **variables):
    Path("job.py").write_text(SCRIPT + body)
    done = subprocess.run([sys.executable, "job.py"], capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done


def new_kernels(**options):
    before = gkfuse.mindspore.stats()["kernels"]
    both_ways(CHAIN, X, **options)
    return gkfuse.mindspore.stats()["kernels"] - before


def test_enabling_twice_fuses_once():
    gkfuse.mindspore.enable()
    before = gkfuse.mindspore.stats()
    assert new_kernels() == 1
    new = {name: count - before[name] for name, count in gkfuse.mindspore.stats().items()}
    assert (new["graphs"], new["operators"], new["fused_operators"], new["launches"]) == (1, 4, 3, 1)
    assert new["compile_seconds"] > 0


def test_the_report_says_why_and_puts_the_costliest_first():
    assert both_ways(CHAIN, X, disabled_operators=["ReLU"]).left_out == {
        "ReLU": "an option leaves it out",
        "Asinh": "gkfuse has no translation for it",
    }
    report = gkfuse.mindspore.report()
    sizes = [tally.bytes for tally in report.left_out]
    assert sizes == sorted(sizes, reverse=True)
    assert "an option leaves it out" in str(report)


def test_options_come_from_variables_unless_they_are_given(monkeypatch):
    monkeypatch.setenv("GKFUSE_DISABLED_PASSES", "cluster, simplify")
    assert new_kernels() > 3
    assert new_kernels(disabled_passes=[]) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": -1}, "'threads'.*-1"),
        ({"disabled_passes": ["fold"]}, "fold"),
        ({"dump_dir": "/dev/null/a"}, "null"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gkfuse.mindspore.enable(**options)


def test_another_mindspore_is_refused(monkeypatch):
    monkeypatch.setattr(ms, "__version__", "2.9.0")
    with pytest.raises(RuntimeError, match=r"2\.10\.0.*2\.9\.0"):
        gkfuse.mindspore.enable()


def test_dumps_open_in_the_command(tmp_path):
    both_ways(CHAIN, X, dump_dir=tmp_path / "two words")
    files = sorted((tmp_path / "two words").iterdir())
    assert [file.name.split(".", 1)[1] for file in files] == ["after.dot", "after.gkf", "before.dot", "before.gkf"]
    for saved in files[1::2]:
        shown = subprocess.run([os.environ["GKFUSE"], "opt", saved, "--json"], capture_output=True, text=True)
        assert len(json.loads(shown.stdout)["kernels"]) == 1


def test_a_limit_on_kernels_leaves_out_the_later_regions():
    source = """
    @ms.jit
    def run(x):
        return ops.tanh(ops.asinh(ops.exp(x)))
    """
    outcome = both_ways(source, X, max_kernels=1)
    assert outcome.fused == {"Exp"}
    assert "max_kernels" in outcome.left_out["Tanh"]


def test_the_profiler_names_the_source_operators(tmp_path):
    handler = ms.profiler.tensorboard_trace_handler(str(tmp_path))
    with ms.profiler.profile(activities=[ms.profiler.ProfilerActivity.CPU], on_trace_ready=handler):
        both_ways(CHAIN, X)
    assert "Fused_Mul_Add_ReLU_" in next(tmp_path.rglob("cpu_op_type_info_*.csv")).read_text()


def test_eager_code_gets_one_warning_however_often_it_forks():
    done = run_script("""
gkfuse.mindspore.enable()
gkfuse.mindspore.enable()
import os, sys
if os.fork() == 0:
    sys.exit()
os.wait()
print(x * x)
""")
    assert done.stderr.count("no graph reached gkfuse") == 1


def test_forked_data_loaders_and_the_exit_are_clean():
    done = run_script("""
gkfuse.mindspore.enable()
step(x)
rows = [(np.full(4, i, "f"),) for i in range(8)]
data = ms.dataset.GeneratorDataset(rows, ["x"], num_parallel_workers=2, python_multiprocessing=True)
print(sum(step(row).asnumpy()[0] for (row,) in data), gkfuse.mindspore.stats()["launches"])
""")
    assert done.stdout.split() == ["168.0", "9"]
    assert "gkfuse" not in done.stderr


def test_a_model_that_runs_eagerly_is_told_so():
    done = run_script("""gkfuse.mindspore.enable()
net = nn.Dense(4, 4)
optimizer = nn.Adam(net.trainable_params())
optimizer(ms.grad(lambda x: net(x).sum(), None, optimizer.parameters)(x[None]))
step(x)
print(gkfuse.mindspore.report().is_model_eager)
ms.jit(ms.grad(net))(x[None])
print(gkfuse.mindspore.report().is_model_eager)""")
    assert done.stdout.split() == ["True", "False"]


def test_mindspores_compile_cache_can_be_written_and_read():
    for _ in range(2):
        done = run_script(
            "gkfuse.mindspore.enable()\nprint(step(x), gkfuse.mindspore.stats()['launches'])",
            MS_COMPILER_CACHE_ENABLE="1",
            MS_COMPILER_CACHE_PATH="cache",
        )
        assert done.stdout.strip() == "[ 0.  2.  6. 12.] 1"


def test_two_workers_train_as_they_do_unfused():
    Path("job.py").write_text(f"""{SCRIPT}
import json
ms.communication.init()
rank = ms.communication.get_rank()

def train():
    ms.set_seed(0)
    net = nn.SequentialCell(nn.Dense(4, 8, activation="tanh"), nn.Dense(8, 1))
    optimizer, total = nn.Adam(net.trainable_params(), 0.01), ops.AllReduce()

    def loss(x):
        return ops.square(net(x) - 1).mean()

    @ms.jit
    def step(x):
        optimizer(tuple([total(part * 2) / 4 for part in ms.grad(loss, None, optimizer.parameters)(x)]))

    for _ in range(3):
        step(x[None] + rank)
    return np.concatenate([weight.asnumpy().ravel() for weight in optimizer.parameters]).tolist()

expected = train()
gkfuse.mindspore.enable(dump_dir="dumps")
with open(f"{{rank}}.json", "w") as file:
    json.dump([expected, train(), str(gkfuse.mindspore.report())], file)
""")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    programs = Path(sys.executable).parent
    options = ["--worker_num=2", "--local_worker_num=2", "--master_addr=127.0.0.1", f"--master_port={port}"]
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    subprocess.run([programs / "msrun", *options, "--join=True", "job.py"], env=environment, check=True, timeout=240)
    first, second = (json.loads(Path(f"{rank}.json").read_text()) for rank in range(2))
    assert first[1] == second[1]
    np.testing.assert_allclose(first[1], first[0], rtol=1e-5)
    assert "it communicates with other workers" in first[2]
    assert sorted(folder.name for folder in Path("dumps").iterdir()) == ["rank_0", "rank_1"]


def test_the_profile_and_the_report_lead_back_to_the_model():
    done = run_script("""
class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.query = nn.Dense(4, 4)

    def construct(self, x):
        return ops.asinh(self.query(x))

gkfuse.mindspore.enable(profile=True)
net = nn.SequentialCell([Block()])
ms.jit(net.construct)(x[None]).asnumpy()
print(gkfuse.mindspore.report(), gkfuse.mindspore.profile())
""")
    assert "called in 0 (job.py:17)" in done.stdout
    assert " in 0.query (job.py:17)" in done.stdout


def test_the_profile_times_what_a_dynamic_graph_leaves_to_mindspore_and_no_eager_operator():
    done = run_script("""
@ms.jit
@ms.enable_dynamic(x=ms.Tensor(shape=[None], dtype=ms.float32))
def run(x):
    return ops.asinh(x * x)

def seconds():
    return {tally.op: tally.seconds for tally in gkfuse.mindspore.report().left_out}["Asinh"]

gkfuse.mindspore.enable(profile=True)
run(x).asnumpy()
once = seconds()
ops.asinh(x).asnumpy()
assert seconds() == once > 0
run(x).asnumpy()
assert seconds() > once
print(gkfuse.mindspore.report())
""")
    assert "ms so far" in done.stdout


def test_the_report_may_come_after_mindspore_has_cleaned_up():
    early = "import atexit\natexit.register(lambda: print(gkfuse.mindspore.report()))\n"
    Path("job.py").write_text(early + SCRIPT + "gkfuse.mindspore.enable(profile=True)\nstep(x).asnumpy()")
    assert "fused 2 of 2" in subprocess.check_output([sys.executable, "job.py"], text=True)


LAYERS = """
def rotate(x):
    return ops.sin(x)

class Attention(nn.Cell):
    def __init__(self):
        super().__init__()
        self.query, self.output = nn.Dense(4, 4), nn.SequentialCell([nn.Dense(4, 4), nn.Softsign()])

    def construct(self, x):
        return self.output(rotate(self.query(x)))

class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.attention = Attention()

    def construct(self, x):
        return self.attention(ops.tanh(x)).add_(x).erf()

class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.CellList([Block() for _ in range(3)])

    def construct(self, x):
        for layer in self.layers:
            x = layer(x)
        return ops.tanh(x).sum()

gkfuse.mindspore.enable(dump_dir="graphs")
net = Net()
optimizer = nn.SGD(net.trainable_params())
"""


@pytest.mark.parametrize(
    "training",
    [
        "def train(x):\n    return optimizer(ms.grad(net, None, optimizer.parameters)(x))\nms.jit(train)(x[None])",
        "ms.set_context(mode=ms.GRAPH_MODE)\nnn.TrainOneStepCell(net, optimizer)(x[None])",
    ],
)
def test_operators_of_shared_functions_have_the_scope_and_the_line_of_each_caller(training):
    run_script(LAYERS + training)
    dump = max(Path("graphs").glob("*.before.gkf"), key=lambda file: file.stat().st_size)
    explained = command("opt", dump, "--explain").stdout

    def sites(op):
        return set(re.findall(rf"\b{op} '\d+' in ([^,\n]*)", explained))

    assert sites("Sin") == {f"layers.{i}.attention (job.py:12)" for i in range(3)}
    assert sites("Cos") == {f"gradients.layers.{i}.attention (job.py:12)" for i in range(3)}
    assert sites("Softsign") == {f"layers.{i}.attention.output (job.py:20)" for i in range(3)}
    assert sites("Erf") == {f"layers.{i} (job.py:28)" for i in range(3)}
    assert sites("Tanh") == {"job.py:38", *(f"layers.{i} (job.py:28)" for i in range(3))}
    assert {site.split()[0] for site in sites("SGD")} == {"optimizer"}


def test_the_manuals_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/mindspore.md").read_text(), re.DOTALL)
    assert "of the peak" in run_script("\n".join(blocks)).stdout
