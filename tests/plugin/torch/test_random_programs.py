"""Random programs with views and updates in place, against eager."""

import random

import pytest
import torch
from compiled import copy_of
from seeds import chosen_seeds

VIEWS = [
    "{0}.t()",
    "{0}[1:]",
    "{0}[:, ::2]",
    "{0}[:, :-1]",
    "{0}[-1:]",
    "{0}[:, 1:2]",
    "{0}.detach()",
    "{0}.chunk(2)[0]",
]
VIEWS += [
    "{0}.unsqueeze(1).squeeze(1)",
    "{0}.reshape(1, -1)",
    "{0}.contiguous()",
    "{0}.diagonal()[None]",
    "{0}[0][None]",
]
FORMULAS = ["{0} + {1}", "{0} * 2 - {1}", "{0}.clone()", "{0}.maximum({1})", "torch.where({0} > {1}, {0}, -{1})"]
FORMULAS += ["{0}.sum(0, keepdim=True)", "torch.cat([{0}, {1}])", "({0} @ {1}.t()).clamp(-9, 9)", "{0}.flip(1)"]
FORMULAS += [
    "{0}.sort(1)[0]",
    "{0}.cumsum(1)",
    "{0}.roll(1, 0)",
    "{0}[torch.arange({0}.shape[0]) // 2]",
    "{0}.long().float()",
]
UPDATES = [
    "{0}.add_({1})",
    "{0}.copy_({1})",
    "{0}.mul_(-1)",
    "{0}.clamp_(-3, 3)",
    "{0}.zero_()",
    "{0}.sub_({1}.amax())",
]
UPDATES += ["{0}.masked_fill_({1} > 0, 2)", "{0}.index_copy_(0, torch.arange(1), {1}[-1:].clone())", "{0}.tril_()"]


def inputs_for(draw, rows):
    """Small integers, so that every result is exact."""
    generator = torch.Generator().manual_seed(draw.getrandbits(32))
    x = torch.randint(-4, 5, (3, 2 * rows, 2 * rows), generator=generator).float()
    return x[0, :rows, :rows].clone(), x[1, :rows, :rows].clone().t(), x[2, 1 : rows + 1, ::2]


def random_program(draw):
    names = ["a", "b", "c"]
    scope = dict(zip(names, inputs_for(draw, 4), strict=True)) | {"torch": torch}
    lines = []
    while len(lines) < 10:
        kind = draw.choice([VIEWS, FORMULAS, FORMULAS, UPDATES])
        first, second = draw.choice(names), draw.choice(names)
        # An update that reads its own memory elsewhere is undefined.
        overlaps = scope[first].untyped_storage().data_ptr() == scope[second].untyped_storage().data_ptr()
        code = draw.choice(kind).format(first, f"{second}.clone()" if kind is UPDATES and overlaps else second)
        try:
            result = eval(code, scope)
        except (RuntimeError, IndexError):
            continue
        if kind is UPDATES or result.numel() > 0:
            names.append(f"v{len(lines)}")
            scope[names[-1]] = result
            lines.append(f"    {names[-1]} = {code}")
    return "\n".join(["def program(a, b, c):", *lines, f"    return {', '.join(draw.sample(names[3:], 4))}"])


def observed(function, inputs):
    """The outputs and the inputs, and the same after a write to each output, which shows what shares memory."""
    inputs = [copy_of(x) for x in inputs]
    try:
        tensors = [*function(*inputs), *inputs]
    except torch._dynamo.exc.BackendCompilerFailed as error:
        return repr(error.inner_exception)
    seen = [x.tolist() for x in tensors]
    for place, output in enumerate(tensors[:4]):
        output.add_(100 * 2**place)
    return seen, [x.tolist() for x in tensors]


def compiled(function, backend, is_dynamic):
    torch.compiler.reset()
    return torch.compile(function, backend=backend, dynamic=is_dynamic)


@pytest.mark.parametrize("seed", chosen_seeds(25))
def test_a_program_gives_eagers_results_and_shares_its_memory(seed):
    draw = random.Random(seed)
    source = random_program(draw)
    scope = {"torch": torch}
    exec(source, scope)
    program, inputs, is_dynamic = scope["program"], inputs_for(draw, 4), seed % 4 == 0
    expected = observed(program, inputs)
    found = observed(compiled(program, "gkfuse", is_dynamic), inputs)
    # PyTorch's tracing has faults of its own, which its plain back end then shows too.
    assert found == expected or found == observed(compiled(program, "aot_eager", is_dynamic), inputs), source
