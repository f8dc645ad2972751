"""Plots the tables that compare-llvm prints: plot.py TABLES OUT.svg NAME..., with a name for each table."""

import sys
from itertools import takewhile
from pathlib import Path

import matplotlib.pyplot as plt

RATIOS = {20: ":", 60: "--", 100: "-"}
LLVM_MILLISECONDS = (5, 400)


def milliseconds(table: str) -> tuple[list[float], list[float]]:
    """LLVM's time for each file, and rgcn's. An empty line ends the files' rows."""
    rows = [line.split() for line in takewhile(bool, table.splitlines()[2:])]
    return [float(row[-2]) / 1000 for row in rows], [float(row[-3]) / 1000 for row in rows]


def main(tables: str, output: str, *names: str) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rgcn"})
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for name, table, marker in zip(names, Path(tables).read_text().split("# ")[1:], "os^Dv<>"):
        axes.loglog(*milliseconds(table), marker, markersize=4, alpha=0.8, label=name)
    for ratio, style in RATIOS.items():
        line = [time / ratio for time in LLVM_MILLISECONDS]
        axes.loglog(
            LLVM_MILLISECONDS, line, style, color="grey", linewidth=0.8, label=f"{ratio} times faster"
        )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set(xlabel="LLVM 22, ms", ylabel="rgcn, ms", title="Time to compile one file")
    axes.legend(frameon=False)
    figure.savefig(output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
