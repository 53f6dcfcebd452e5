"""A back end for torch.compile, which finds it by its name.

model = torch.compile(model, backend="gkfuse")
"""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd

from gkfuse import _host
from gkfuse._compiler import Compiler, Tally
from gkfuse._host import Profile, Report, Stats
from gkfuse.torch._decompositions import decompositions
from gkfuse.torch._partition import fuse
from gkfuse.torch._recomputation import partition
from gkfuse.torch._translation import Seconds, Settings

__all__ = ["Profile", "Report", "Stats", "Tally", "backend", "profile", "report", "stats"]

# AOTAutograd and the meanings of ATen's operators are private to PyTorch, and change between its releases.
_TORCH_RELEASE = "2.16"

_compiler = functools.cache(Compiler)
_seconds: Seconds = defaultdict(float)


def _settings(options: Mapping[str, _host.Option]) -> Settings:
    texts = _host.option_texts(options, worker=os.environ.get("RANK"))  # torchrun sets it.
    disabled = frozenset(texts.pop("disabled_operators").replace(",", " ").split())
    if unknown := [name for name in disabled if not hasattr(torch.ops.aten, name)]:
        raise ValueError(f"gkfuse: option 'disabled_operators': ATen has no operator '{min(unknown)}'")
    Compiler.try_options(texts)
    return Settings(_compiler(), texts, disabled, _seconds if _host.is_profiled(texts) else None)


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, _host.Option] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Compiles a graph of torch.compile's, and later its gradient.

    Args:
        module: The graph.
        example_inputs: Its inputs.
        options: Those of docs/options.md. One that is not given comes from its variable, such as GKFUSE_DUMP_DIR.
        mode: One of Inductor's modes, none of which changes what gkfuse does.

    Raises:
        RuntimeError: This is not a PyTorch that gkfuse is tested with.
        ValueError: An option is wrong.
    """
    if not torch.__version__.startswith(f"{_TORCH_RELEASE}."):
        raise RuntimeError(
            f"gkfuse is tested with PyTorch {_TORCH_RELEASE}, and this is {torch.__version__}. "
            f"Run: pip install 'torch=={_TORCH_RELEASE}.*'"
        )
    settings = _settings(options or {})

    def compiler_for(kind: str) -> Callable[[fx.GraphModule, Sequence[Any]], Any]:
        return lambda graph, _inputs: fuse(graph, kind, settings)

    through_autograd = aot_autograd(
        inference_compiler=compiler_for("inference"),
        fw_compiler=compiler_for("forward"),
        bw_compiler=compiler_for("backward"),
        decompositions=decompositions(),
        partition_fn=partition,
        keep_inference_input_mutations=True,
    )
    return through_autograd(module, example_inputs)


def stats() -> Stats:
    """What gkfuse has done so far."""
    return _host.stats_of(_compiler())


def profile() -> Profile:
    """Where the time in gkfuse's kernels has gone, under the option `profile`."""
    return Profile(_compiler())


def report() -> Report:
    """Which operators were left to PyTorch and why, the costliest first."""
    return _host.report_of(_compiler(), _seconds)
