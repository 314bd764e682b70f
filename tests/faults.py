"""Injects an exception at a chosen line of the library."""

import linecache
import sys


def source_line(frame):
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()


def interrupted(call, line, error=KeyboardInterrupt):
    """Raise the error before the library's n-th line, and say whether it got that far."""
    remaining = line

    def trace(frame, event, _):
        nonlocal remaining
        # An interrupt between a block and its __exit__ is Python's affair.
        if event == "line" and not source_line(frame).startswith("with "):
            remaining -= 1
            if not remaining:
                raise error
        return trace if "arraybandits" in frame.f_globals.get("__name__", "") else None

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except error:
        return True
    finally:
        sys.settrace(previous)
    return False
