"""Draws the main table as multiples of the floor."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.suites import Run

STYLES = {
    "tf_warp_ops": ("#0b6e4f", "o"),
    "PyTorch": ("#e4572e", "s"),
    "`torch.compile`": ("#a23b72", "P"),
    "Stock TensorFlow": ("#f3a712", "^"),
    "Stock, XLA": ("#5b6c9d", "v"),
    "OpenCV": ("#888888", "D"),
}


def draw(run: Run, path: Path) -> None:
    figure = Figure(figsize=(10, 1.4 + 0.27 * len(run.times)), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, 2, sharey=True, sharex=True)):
        for title, (colour, marker) in STYLES.items():
            rows = {
                name: times[title][column] / times["Floor"][column]
                for name, times in run.times.items()
                if title in times
            }
            if rows:
                axes.scatter(
                    list(rows.values()),
                    list(rows),
                    color=colour,
                    marker=marker,
                    label=title.strip("`"),
                    zorder=4 if marker == "o" else 3,
                )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(
            xscale="log",
            xlabel="Time as a multiple of the floor (less is better)",
            title=("Forward", "Forward plus backward")[column],
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(color="#e5e5e5")
    axes.invert_yaxis()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(STYLES), frameon=False)
    figure.savefig(path, dpi=110)
