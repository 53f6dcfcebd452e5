"""A random program gives the same results, weights and inputs with gkfuse as without: as a pass, and through MindIR.

MindSpore's graph mode misplaces some reads and writes, and fusion may change which. So a difference counts against
gkfuse only where a reading of the source in numpy bears MindSpore out, and MindSpore always agrees with itself.
"""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import host
import mindspore as ms
import numpy as np
import numpy_reading
from program import PROGRAM
from random_program import EXPORT_EVERY, random_program
from seeds import chosen_seeds, try_seeds

import gkfuse.mindspore

TOLERANCE = 1e-4  # Values are at most 64, which float32 rounds by 4e-6.
UNSUPPORTED = 3
RECOMPILATIONS = 20
FIRST = "the first call's "
MINDSPORE_ERRORS = (RuntimeError, ValueError, TypeError, IndexError)


def copies(tensors, call):
    return {(name, call): np.array(tensor.asnumpy()) for name, tensor in tensors.items()}


def observe(program, module):
    """All that a caller can see, by name and call. `module` is the program in MindSpore, or in the numpy reading."""
    net, seen, outputs = module.Net(), {}, []
    if program.is_dynamic and module.ms is ms:
        net.set_inputs(*program.examples(ms))
    for call, arrays in enumerate(program.calls):
        x, y = (module.ms.Tensor(array.copy()) for array in arrays)
        outputs.append({f"output{i}": output for i, output in enumerate(net(x, y))})
        seen |= copies(outputs[-1] | {"x": x, "y": y} | {name: getattr(net, name) for name in program.weights}, call)
        net.between_calls()
    # An output that shares a weight's memory has changed since.
    return seen | copies({FIRST + name: output for name, output in outputs[0].items()}, call)


def run_fused(program):
    """Gives what was seen, or else the error, and how gkfuse's statistics have grown."""
    before = gkfuse.mindspore.stats()
    gkfuse.mindspore.enable(**program.options)
    try:
        outcome = observe(program, host.load(program.source))
    except MINDSPORE_ERRORS as error:
        outcome = error
    finally:
        gkfuse.mindspore.disable()
    return outcome, {name: count - before[name] for name, count in gkfuse.mindspore.stats().items()}


def export(program, file):
    """Gives the weights, by their names in the source, or None if MindSpore cannot export the program."""
    try:
        net = host.load(program.source).Net()
        ms.export(net, *program.examples(ms), file_name=str(file), file_format="MINDIR")
    except MINDSPORE_ERRORS:
        return None
    return {name: getattr(net, name) for name in program.weights}


def run_exported(program, file, weights):
    """Gives what the first call leaves, or None if gkfuse refuses the file."""
    found, results = dict(zip("xy", program.calls[0], strict=True)), file.parent / "results"
    for name, array in found.items():
        np.save(file.parent / name, array)
    command = [PROGRAM, "run", file, "--inputs", file.parent, "--outputs", results, "--no-fallback"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == UNSUPPORTED:
        return None
    assert done.returncode == 0, f"MindIR: status {done.returncode}: {done.stderr}"
    found |= {written.stem: np.load(written) for written in results.iterdir()}
    # An optimizer renames its weight, and the command writes only those that it has updated.
    found |= {name: found.get(weight.name, weight.asnumpy()) for name, weight in weights.items()}
    return {(name, 0): array for name, array in found.items()}


def agree(a, b):
    return (a.shape, a.dtype) == (b.shape, b.dtype) and np.allclose(a, b, rtol=0, atol=TOLERANCE)


def bears_out(reading, expected, name):
    """Whether MindSpore gives the reading's answer in every call. In one call alone, that may be the luck of a race."""
    keys = [key for key in expected if key[0] in (name, name.removeprefix(FIRST))]
    return all(agree(reading[key], expected[key]) for key in keys)


def is_steady(program, expected, key):
    """MindSpore orders some kernels by their addresses, so each compilation may give another answer."""
    return all(agree(observe(program, host.load(program.source))[key], expected[key]) for _ in range(RECOMPILATIONS))


def compare(program, found, expected, route):
    """Fails at a difference that is gkfuse's. Gives "undecided" if one remains that may be MindSpore's."""
    differing = [key for key in found.keys() & expected.keys() if not agree(found[key], expected[key])]
    if not differing:
        return "compared"
    shared, copied = (observe(program, numpy_reading.load(program.source, shares_if_in_doubt=s)) for s in (True, False))
    unexcused = [key for key in expected if key in differing and not agree(found[key], shared[key])]
    for name, call in unexcused:
        values = f"{found[name, call]!r}\nand without gkfuse\n{expected[name, call]!r}"
        is_borne_out = any(bears_out(reading, expected, name) for reading in (shared, copied))
        is_ours = is_borne_out and is_steady(program, expected, (name, call))
        assert not is_ours, f"{route}: after call {call}, {name} is\n{values}"
    return "undecided" if unexcused else "compared"


def judge_exported(program, expected, file):
    if not (weights := export(program, file)):
        return "MindIR skipped"
    if not (found := run_exported(program, file, weights)):
        return "refused"
    missing = [name for name, call in expected if call == 0 and (name, call) not in found]
    assert not missing, f"MindIR: {missing} were not written"
    return f"MindIR {compare(program, found, expected, 'MindIR')}"


def judge(seed):
    program = random_program(seed)
    # The plugin goes first, or else memory that it never wrote could hold the right answer, from MindSpore's pool.
    found, growth = run_fused(program)
    try:
        expected = observe(program, host.load(program.source))
    except MINDSPORE_ERRORS:
        return Counter(skipped=1)
    assert not isinstance(found, Exception), f"only the plugin raises {type(found).__name__}: {found}"
    assert found.keys() == expected.keys(), "the number of outputs differs"
    assert not growth["failed_regions"], "a region failed to compile"
    assert not growth["mismatches"], "a kernel differs from the interpreter"
    words = [compare(program, found, expected, "plugin")]
    words += ["ran fused"] if growth["launches"] else []
    if program.is_exported:
        with tempfile.TemporaryDirectory() as folder:
            words.append(judge_exported(program, expected, Path(folder, "model.mindir")))
    return Counter(words)


def without_gkfuse(seed):
    program = random_program(seed)
    observe(program, host.load(program.source))
    if program.is_exported:
        export(program, "control.mindir")


def test_random_programs_agree_with_mindspore(capsys):
    seeds = chosen_seeds(usual=30)
    tally = try_seeds(seeds, judge, random_program, capsys, control=without_gkfuse)
    assert tally["compared"] >= 0.8 * len(seeds)
    assert tally["ran fused"] >= 0.8 * len(seeds)
    assert tally["MindIR compared"] >= len(seeds) // EXPORT_EVERY // 5
