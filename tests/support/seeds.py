"""Tries a property on many seeds, in a child process, so that a crash or a hang costs one seed only."""

import multiprocessing
import os
import traceback
from collections import Counter

import pytest

SECONDS_PER_SEED = 300  # Far more than any takes, also under the sanitizers.
SEEDS_PER_PROCESS = 250  # MindSpore's process grows by about 3 MB with each program.


class Crash(Exception):
    pass


def chosen_seeds(usual):
    """GKFUSE_TEST_SEEDS is FIRST-END, or else a count that starts at GKFUSE_TEST_FIRST_SEED."""
    first, is_range, number = os.environ.get("GKFUSE_TEST_SEEDS", str(usual)).rpartition("-")
    if is_range:
        return range(int(first), int(number))
    first = int(os.environ.get("GKFUSE_TEST_FIRST_SEED", "0"))
    return range(first, first + int(number))


def _serve(connection):
    while True:
        function, seed = connection.recv()
        try:
            connection.send((function(seed), ""))
        except AssertionError as complaint:
            connection.send((Counter(), str(complaint) or traceback.format_exc()))
        except Exception:
            connection.send((Counter(), traceback.format_exc()))


class _Child:
    """Starts when it is needed, and again after it has ended."""

    def __init__(self):
        self._process = None

    def call(self, function, seed):
        """Gives what the function counted, and its complaint if it has one."""
        if not self._process:
            context = multiprocessing.get_context("spawn")  # A fork would lack the threads of a loaded library.
            self._connection, other_end = context.Pipe()
            self._process = context.Process(target=_serve, args=[other_end])
            self._process.start()
            other_end.close()
        self._connection.send((function, seed))
        if not self._connection.poll(SECONDS_PER_SEED):
            self.stop()
            raise Crash(f"no answer after {SECONDS_PER_SEED} s")
        try:
            return self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join(SECONDS_PER_SEED)
            status = self._process.exitcode
            self.stop()
            raise Crash(f"the process ended with status {status}") from None

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.join()
        self._process = None

    def survives(self, function, seed):
        try:
            self.call(function, seed)
        except Crash:
            return False
        return True


def try_seeds(seeds, judge, describe, capsys, *, control=None):
    """Sums what `judge(seed)` counts, and fails at the end with each seed for which it raised.

    `control(seed)` does the same work without gkfuse. A seed that crashes that too is skipped.
    """
    assert seeds, "GKFUSE_TEST_SEEDS names no seed"
    child, tally, complaints = _Child(), Counter(), {}
    try:
        for done, seed in enumerate(seeds, 1):
            try:
                counts, complaint = child.call(judge, seed)
            except Crash as crash:
                is_excused = control and not child.survives(control, seed)
                counts, complaint = (Counter(skipped=1), "") if is_excused else (Counter(), str(crash))
            tally += counts
            if complaint:
                complaints[seed] = complaint
            if done % SEEDS_PER_PROCESS == 0:
                child.stop()
    finally:
        child.stop()

    totals = dict.fromkeys(["compared", "skipped", "refused"], 0) | dict(sorted(tally.items()))
    with capsys.disabled():
        print(
            f"\n{len(seeds)} seeds: {len(complaints)} failed", *(f"{n} {word}" for word, n in totals.items()), sep=", "
        )
    if complaints:
        reports = [f"Seed {seed}: {complaint}\n\n{describe(seed)}\n" for seed, complaint in complaints.items()]
        pytest.fail("\n".join([*reports, f"Failing seeds: {list(complaints)}"]), pytrace=False)
    return tally
