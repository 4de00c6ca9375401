"""Prints the Markdown tables, and draws the charts, for results that gpu.py has saved."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure

import tables
from cases import sweep_ks
from results import OURS, TORCH, Result, load


def workloads_chart(results: Sequence[Result]) -> Figure:
    """Each workload's speeds as multiples of the best peer's."""
    figure = Figure(figsize=(8, 1.2 + 0.45 * len(results)), layout="constrained")
    axes = figure.subplots()
    series = (
        (f"{OURS}: stable sorted, smaller index wins", "#1f6fb4", [result.us() for result in results]),
        ("best peer: unsorted, any tie", "#8c8c8c", [tables.peer_us(result) for result in results]),
        ("torch.topk, sorted", "#d0d0d0", [result.us(TORCH) for result in results]),
    )
    for place, (label, colour, times) in enumerate(series):
        speeds = [tables.ratio(tables.peer_us(r), us) or 0 for r, us in zip(results, times, strict=True)]
        lines = [line + 0.28 * (place - 1) for line in range(len(results))]
        bars = axes.barh(lines, speeds, height=0.28, color=colour, label=label)
        axes.bar_label(bars, [f"{tables.time_text(us)} µs" for us in times], padding=3, fontsize=7)
    axes.set_yticks(range(len(results)), [result.case.workload for result in results])
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.02)
    axes.set_xlabel(f"speed, as a multiple of the best peer's ({results[0].device})")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=8)
    return figure


def sweep_chart(results: Sequence[Result]) -> Figure:
    """A heat map for each dtype: a line for each shape, a column for each k."""
    dtypes = list(dict.fromkeys(result.case.dtype for result in results))
    shapes = sorted({(result.case.n, result.case.rows) for result in results})
    labels = list(sweep_ks(2**20))
    ratios = {(r.case.dtype, r.case.rows, r.case.n, r.case.k): tables.speed_up(r) for r in results}
    figure = Figure(figsize=(2 + 3.5 * len(dtypes), 1.2 + 0.22 * len(shapes)), layout="constrained")
    for axes, dtype in zip(
        figure.subplots(1, len(dtypes), sharey=True, squeeze=False)[0], dtypes, strict=True
    ):
        shades = [[math.nan] * len(labels) for _ in shapes]
        for line, (n, rows) in enumerate(shapes):
            for label, k in sweep_ks(n).items():
                if value := ratios.get((dtype, rows, n, k)):
                    shades[line][labels.index(label)] = math.log2(value)
                    style = {"color": "white" if value > 12 or value < 0.6 else "black", "fontsize": 7}
                    text = f"{value:.2f}" if value < 2 else f"{value:.1f}"
                    axes.text(labels.index(label), line, text, style, ha="center", va="center")
        axes.imshow(shades, cmap="RdBu", norm=TwoSlopeNorm(0, -1, 5), aspect="auto")
        axes.set_xticks(range(len(labels)), labels, fontsize=8)
        axes.set_yticks(range(len(shapes)), [f"{rows} x {n}" for n, rows in shapes], fontsize=7)
        axes.set(title=dtype, xlabel="k")
    figure.suptitle(
        f"Time of torch.topk(sorted=True) over ours, by rows x n ({results[0].device})", fontsize=10
    )
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="files from gpu.py --json; later ones prevail")
    parser.add_argument(
        "--charts", type=Path, metavar="FOLDER", help="write workloads.png and sweep.png here"
    )
    arguments = parser.parse_args()
    results = load(arguments.results)
    print(tables.report(results))
    if not arguments.charts:
        return
    arguments.charts.mkdir(parents=True, exist_ok=True)
    if workloads := [result for result in results if result.case.suite == "workloads"]:
        workloads_chart(workloads).savefig(arguments.charts / "workloads.png", dpi=120)
    if grid := [result for result in results if result.case.workload == "grid"]:
        sweep_chart(grid).savefig(arguments.charts / "sweep.png", dpi=120)


if __name__ == "__main__":
    main()
