"""Time arraybandits beside its peers, and print Markdown tables."""

import dense
from harness import arguments

if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    for suite in (dense,):
        suite.main(options)
