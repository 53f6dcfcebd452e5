"""Options, whole models, and what happens around a job."""

import copy
import json
import os
import re
import subprocess
import sys
from collections import OrderedDict

import pytest
import timm
import torch
import transformers
from compiled import both_ways, tallies
from program import PROGRAM, ROOT
from program import gkfuse as command

import gkfuse.torch

X = torch.linspace(-1, 1, 40)
WORKER = """
import torch, torch.distributed as dist

class Layer(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()

dist.init_process_group("gloo")
torch.manual_seed(0)
layers = [Layer(8, 8) for _ in "ab"]
layers[1].load_state_dict(layers[0].state_dict())
eager, fused = (torch.nn.parallel.DistributedDataParallel(layer) for layer in layers)
fused = torch.compile(fused, backend="gkfuse")
data = torch.randn(8, 8) + dist.get_rank()
for _ in range(2):  # The second loader forks after kernels have run.
    for x in torch.utils.data.DataLoader(data, 4, num_workers=1):
        for model in (eager, fused):
            model(x).square().sum().backward()
torch.testing.assert_close(layers[0].weight.grad, layers[1].weight.grad)
dist.destroy_process_group()
"""


def chain(x):
    return (x * x + x).relu().lgamma().tanh()


def test_dumps_and_captures_replay(tmp_path):
    checks = gkfuse.torch.stats()["checks"]
    both_ways(chain, (X,), dump_dir=tmp_path / "dump", capture_dir=tmp_path / "cases", check=True, target="ascend")
    assert gkfuse.torch.stats()["checks"] > checks
    command("replay", tmp_path / "cases", *tmp_path.glob("dump/*.gkf"))
    assert len(list(tmp_path.glob("dump/ascend/*/*/*_vector.cpp"))) == 2


def test_options_leave_operators_to_pytorch(monkeypatch):
    monkeypatch.setenv("GKFUSE_DISABLED_OPERATORS", "relu")
    assert both_ways(chain, (X,)).left_out["relu"] == "an option leaves it out"
    outcome = both_ways(lambda x: x.exp()[1:] * 2, (X,), max_kernels=0)
    assert not outcome.fused
    assert "max_kernels" in outcome.left_out["exp"]


@pytest.mark.parametrize("options", [{"thread": 1}, {"threads": "many"}, {"disabled_operators": ["Relu"]}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=next(iter(options))):
        torch.compile(chain, backend="gkfuse", options=options)(X)


def test_another_release_of_pytorch_is_refused(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.160.0")
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=r"tested with PyTorch 2\.16"):
        torch.compile(chain, backend="gkfuse")(X)


def test_the_profiler_names_the_regions():
    compiled = torch.compile(lambda x: x.exp() * 2, backend="gkfuse")
    compiled(X)
    with torch.profiler.profile() as profile:
        compiled(X)
    assert "gkfuse::inference_exp_mul" in {event.name for event in profile.events()}


def test_results_do_not_depend_on_pytorchs_number_of_threads():
    compiled = torch.compile(lambda x: (x @ x).sum(0), backend="gkfuse")
    x, usual = torch.randn(300, 300), torch.get_num_threads()
    try:
        results = [compiled(x) for threads in (1, 3) if not torch.set_num_threads(threads)]
    finally:
        torch.set_num_threads(usual)
    assert torch.equal(*results)


def test_two_workers_with_forking_loaders_find_the_back_end_by_its_name(tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    variables = {
        "GKFUSE_DUMP_DIR": "dump",
        "GKFUSE_CACHE_DIR": str(tmp_path / "cache"),
        "GKFUSE_CACHE_MB": "9",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    subprocess.run([*launcher, "worker.py"], check=True, cwd=tmp_path, env=os.environ | variables, timeout=600)
    assert sorted(path.name for path in tmp_path.glob("dump/*")) == ["rank_0", "rank_1"]


def test_a_convolutional_network_trains_with_a_compiled_optimizer():
    eager = timm.create_model(
        "convnext_atto", depths=(1, 1, 1, 1), dims=(8, 8, 16, 16), num_classes=5, ls_init_value=0.5
    )
    fused = copy.deepcopy(eager)
    images, labels, before = torch.randn(2, 3, 32, 32), torch.tensor([1, 3]), tallies()
    for model, prepare in ((eager, lambda x: x), (fused, torch.compile(backend="gkfuse"))):
        optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
        forward, step = prepare(model), prepare(lambda optimizer=optimizer: optimizer.step())
        for _ in range(2):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(forward(images), labels).backward()
            step()
    torch.testing.assert_close(fused.state_dict(), eager.state_dict(), rtol=1e-4, atol=1e-5)
    assert not [reason for _, reason in tallies() - before if reason]


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_a_language_model_generates_eagers_tokens(cache):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=90, num_hidden_layers=1, initializer_range=0.5, **sizes)
    )
    prompt = torch.randint(3, 90, (2, 5))
    settings = {"min_new_tokens": 8, "max_new_tokens": 8, "do_sample": False, "cache_implementation": cache}
    expected, before = model.eval().generate(prompt, **settings), tallies()
    model.forward = torch.compile(model.forward, backend="gkfuse")
    assert torch.equal(model.generate(prompt, **settings), expected)
    assert not [(op, reason) for op, reason in tallies() - before if reason and "empty" not in reason]
    with pytest.raises(IndexError):
        model.generate(prompt + 90, **settings)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.query = torch.nn.Linear(40, 40)

    def forward(self, x):
        return self.query(x).erfinv()


def test_the_profile_and_the_report_lead_back_to_the_model(tmp_path):
    model = torch.nn.Sequential(OrderedDict(encoder=torch.nn.Sequential(Block())))
    torch.compile(model, backend="gkfuse", options={"profile": True})(X[None].requires_grad_()).sum().backward()
    profile, report = gkfuse.torch.profile(), gkfuse.torch.report()
    sites = {(kernel.scope, kernel.line.split(":")[0]) for kernel in profile.kernels}
    assert {("encoder.0.query", "test_job.py"), ("gradients.encoder.0.query", "test_job.py")} <= sites
    profile.save_trace(tmp_path / "trace.json")
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == len(profile.kernels)
    assert (report.left_out[0].op, report.left_out[0].seconds > 0) == ("erfinv", True)
    assert "called in encoder.0 (test_job.py:" in str(report)


def test_the_manuals_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/pytorch.md").read_text(), re.DOTALL)
    assert "gkfuse fused" in subprocess.check_output([sys.executable, "-c", "\n".join(blocks)], text=True)


def test_the_manual_lists_what_is_fused():
    page = subprocess.check_output([sys.executable, ROOT / "tools/scripts/operators_page.py", PROGRAM], text=True)
    assert (ROOT / "docs/operators.md").read_text() == page


def test_a_llamas_training_step_is_written_whole_for_ascend(tmp_path):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(vocab_size=96, num_hidden_layers=1, use_cache=False, **sizes)
    options, tokens = {"target": "ascend", "dump_dir": tmp_path}, torch.randint(96, (2, 16))
    model = torch.compile(transformers.LlamaForCausalLM(config), backend="gkfuse", options=options)
    model(input_ids=tokens, labels=tokens).loss.backward()
    lines = [line for listing in tmp_path.glob("ascend/*/regions.txt") for line in listing.read_text().splitlines()]
    assert not [line for line in lines if ": " in line and "needs no kernel" not in line]
    command("replay", *tmp_path.glob("ascend/*/Fused_*"), "--target", "ascend")
