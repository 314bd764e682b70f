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

from threadpoolctl import threadpool_limits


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


def timed(side, least_seconds):
    """The mean and the longest time of a call, over whole rounds."""
    time.sleep(least_seconds / 2)  # Let the other side's BLAS threads stop spinning.
    ticks = [time.perf_counter()]
    while len(ticks) == 1 or ticks[-1] - ticks[0] < least_seconds:
        for _ in range(side.calls):
            side.run()
            ticks.append(time.perf_counter())
    return (ticks[-1] - ticks[0]) / (len(ticks) - 1), max(
        b - a for a, b in itertools.pairwise(ticks)
    )


def compared(sides, rounds, least_seconds):
    """Medians over alternating rounds: our mean, our worst, and the other's mean."""
    results = [
        (*timed(sides[0], least_seconds), timed(sides[1], least_seconds)[0]) for _ in range(rounds)
    ]
    return map(statistics.median, zip(*results, strict=True))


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


def report(cases, options, ours="arraybandits", other="bayesianbandits", rounds=3):
    """Print a Markdown table."""
    warnings.filterwarnings("ignore", module="bayesianbandits")  # It warns of each capped update.
    rounds, least_seconds = (1, 0.0) if options.smoke else (rounds, 0.2)
    chosen = [c for c in cases if re.search(options.k, c.name) and (c.small or not options.smoke)]
    if chosen:
        print(f"\n| Work | {ours} | Worst | Memory | {other} | Ratio | One thread | Target |")
        print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for case in chosen:
        sides = case.build()
        sides[1].run()
        peak = peak_bytes(sides[0].run)
        mine, worst, theirs = compared(sides, rounds, least_seconds)
        with threadpool_limits(1):
            mine_alone, _, theirs_alone = compared(sides, 1, least_seconds)
        missed = " (missed)" if case.target and theirs / mine < case.target else ""
        row = [
            case.name,
            *map(duration, (mine, worst)),
            # Python cannot see what torch allocates.
            ""
            if re.search("torch|[Hh]ead|cuda|cpu", case.name + ours)
            else f"{peak / 1e6:.2g} MB"
            if peak < 1e7
            else f"{peak / 1e6:,.0f} MB",
            duration(theirs),
            *(
                f"{ratio:.3g}x" if ratio < 999 else f"{ratio:,.0f}x"
                for ratio in (theirs / mine, theirs_alone / mine_alone)
            ),
            f"{case.target:.2g}x{missed}" if case.target else "",
        ]
        print("|", " | ".join(row), "|", flush=True)
