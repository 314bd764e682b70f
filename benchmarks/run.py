"""Time arraybandits beside its peers, and print Markdown tables."""

import importlib
import sys

from harness import arguments

SUITES = ("dense", "tensors", "sparse", "agents", "saving", "adaptive", "answers", "sweep")

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--without-cholmod", action="store_true", help="hide it from arraybandits")
    options = parser.parse_args()
    if options.without_cholmod:
        sys.modules["arraybandits_backends.sparse.cholmod"] = None
    for suite in options.suites:
        importlib.import_module(suite).main(options)
