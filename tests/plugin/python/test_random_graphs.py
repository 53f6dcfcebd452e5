"""A random graph does to its arrays what numpy does when it runs the same steps one by one."""

import random
from collections import Counter

import numpy as np
import pytest
from numpy_model import Unspecified, run_in_numpy
from random_call import random_call
from random_graph import random_graph
from seeds import chosen_seeds, try_seeds

import gkfuse

CALLS_PER_GRAPH = 6


def compiled(source):
    graph = gkfuse.Graph(check=True)
    exec(source, {"graph": graph, "ops": gkfuse.ops})
    return graph.compile(threads=1)


def compare(graph, function, call):
    """Gives the word under which the call is counted."""
    (expected_memory, model_arrays), (memory, arrays) = call.arguments(), call.arguments()
    try:
        expected = run_in_numpy(graph.source, model_arrays)
    except Unspecified:
        return "calls unspecified"
    except IndexError:
        with pytest.raises(IndexError):
            function(**arrays)
        return "calls with a bad index"
    except ValueError:
        with pytest.raises((ValueError, IndexError), match="gkfuse") as raised:
            function(**arrays)
        # A call may also index an empty axis, which its shapes show as early as they show a mismatch.
        assert raised.type is ValueError or "for an empty axis" in str(raised.value)
        np.testing.assert_array_equal(memory, call.content, "a call that was rejected wrote to its inputs")
        return "calls with a wrong shape"

    found = function(**arrays)
    np.testing.assert_array_equal(memory, expected_memory, "the memory of the inputs")
    outputs = found if isinstance(found, tuple) else [found]
    for number, (output, wanted, storage) in enumerate(zip(outputs, expected, graph.returned_inputs, strict=True)):
        np.testing.assert_array_equal(output, wanted, f"output {number}", strict=True)
        if storage:
            assert output is arrays[storage], f"output {number} is not the array that was given for {storage}"
        else:
            assert not np.shares_memory(output, memory), f"output {number} shares memory with an input"
    return "calls compared"


def judge(seed):
    graph, draws, counts = random_graph(seed), random.Random(f"calls {seed}"), Counter()
    try:
        function = compiled(graph.source)
    except gkfuse.UnsupportedError:
        return Counter(refused=1)
    for _ in range(CALLS_PER_GRAPH):
        call = random_call(graph, draws)
        try:
            counts[compare(graph, function, call)] += 1
        except (Exception, pytest.fail.Exception) as error:
            raise AssertionError(f"{type(error).__name__}: {str(error).strip()}\nin the call with\n{call}") from None
    return counts + Counter(["compared" if counts["calls compared"] else "skipped"])


def test_random_graphs_agree_with_numpy(capsys):
    seeds = chosen_seeds(usual=120)
    tally = try_seeds(seeds, judge, lambda seed: random_graph(seed).source, capsys)
    assert tally["compared"] >= 0.9 * len(seeds)
