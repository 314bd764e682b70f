"""Times two implementations of the same work side by side, and prints their ratio."""

import argparse
import itertools
import re
import statistics
import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import NamedTuple


class Side(NamedTuple):
    """One contender: a call that does one unit of work, and how many make a fair round."""

    run: Callable[[], object]
    calls: int = 1


class Case(NamedTuple):
    """``build`` returns our side and the other; ``target`` is the least ratio aimed at."""

    name: str
    build: Callable[[], tuple[Side, Side]]
    target: float | None = None
    #: Whether the smoke test runs it.
    small: bool = False


def cycling(step, batches):
    """A call that applies ``step`` to the next of the batches."""
    stream = itertools.cycle(batches)
    return lambda: step(*next(stream))


def seconds_per_call(side, least_seconds):
    time.sleep(least_seconds / 2)  # Let the other side's BLAS threads stop spinning.
    calls, start = 0, time.perf_counter()
    while not calls or time.perf_counter() - start < least_seconds:
        for _ in range(side.calls):
            side.run()
        calls += side.calls
    return (time.perf_counter() - start) / calls


def peak_bytes(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds):
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--all", action="store_true", help="run every row (the default)")
    rows.add_argument("-k", default="", metavar="REGEX", help="run only the matching rows")
    rows.add_argument("--smoke", action="store_true", help="run a few small rows once")
    return parser


def report(cases, options, ours="arraybandits", other="bayesianbandits"):
    """Print a Markdown table of the medians of alternating rounds."""
    warnings.filterwarnings("ignore", module="bayesianbandits")  # It warns of each capped update.
    rounds, least_seconds = (1, 0.0) if options.smoke else (3, 0.3)
    chosen = [c for c in cases if re.search(options.k, c.name) and (c.small or not options.smoke)]
    if chosen:
        print(f"\n| Work | {ours} | {other} | Ratio | Target |\n|---|--:|--:|--:|--:|")
    for case in chosen:
        sides = case.build()
        for side in sides:
            side.run()
        times = [[seconds_per_call(side, least_seconds) for side in sides] for _ in range(rounds)]
        mine, theirs = map(statistics.median, zip(*times, strict=True))
        missed = " (missed)" if case.target and theirs / mine < case.target else ""
        target = f"{case.target:.3g}x{missed}" if case.target else ""
        row = [case.name, duration(mine), duration(theirs), f"{theirs / mine:.3g}x", target]
        print("|", " | ".join(row), "|", flush=True)
