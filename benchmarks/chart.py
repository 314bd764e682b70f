"""Draw docs/images/ratios.png from the tables of docs/performance.md that have a peer."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parent.parent / "docs"
PEERS = ("bayesianbandits", "contextualbandits", "mabwiser")

ratios, section, peer = {}, "", ""
for line in (DOCS / "performance.md").read_text().splitlines():
    cells = [cell.strip() for cell in line.split("|")[1:-1]]
    if line.startswith("## "):
        section = line[3:]
    elif len(cells) == 8 and cells[0] == "Work":
        peer = cells[4]
    elif len(cells) == 8 and peer in PEERS and re.fullmatch(r"[\d.,]+x", cells[5]):
        ratios.setdefault(f"{section}\nbeside {peer}", []).append(
            float(cells[5][:-1].replace(",", ""))
        )

figure, ax = plt.subplots(figsize=(8, 0.55 * len(ratios) + 1), layout="constrained")
for row, values in enumerate(map(np.array, ratios.values())):
    colours = np.where(values < 1, "C3", np.where(values < 2, "C1", "C0"))
    ax.scatter(values, row + np.linspace(-0.25, 0.25, len(values)), 16, colours, alpha=0.8)
for ratio, style in ((1, "-"), (2, ":")):
    ax.axvline(ratio, color="0.5", linestyle=style, linewidth=0.8)
ax.set_yticks(range(len(ratios)), ratios, fontsize=9)
ax.set(
    xscale="log",
    xlabel="Times as fast as the peer; a dot for each workload",
    ylim=(len(ratios) - 0.5, -0.5),
)
ax.xaxis.set_major_formatter("{x:g}x")
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "images" / "ratios.png")
