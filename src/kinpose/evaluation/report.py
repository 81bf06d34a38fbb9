"""A comparison as a table, as JSON and as plots."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich import box
from rich.table import Table
from rich.text import Text

from kinpose._utils.files import replacing, write_text
from kinpose.evaluation.benchmark import Benchmark
from kinpose.evaluation.comparison import Column, Estimate


def table(columns: Mapping[str, Column]) -> Table:
    """Build the table for the terminal. In each later column, a figure has its gain over the first under it."""
    caption = "With 95% bootstrap intervals over the photos"
    shown = Table(box=box.SIMPLE_HEAD, caption=caption, collapse_padding=True, pad_edge=False, show_edge=False)
    shown.add_column(no_wrap=True)
    for name, column in columns.items():
        shown.add_column(Text(name + "\nand its gain" * bool(column.gains)), justify="right", overflow="fold")
    for figure in next(iter(columns.values())).figures:
        shown.add_row(figure, *(_cell(column, figure) for column in columns.values()))
    return shown


def write_report(stem: Path, benchmark: Benchmark, columns: Mapping[str, Column]) -> list[Path]:
    """Write STEM.json and STEM.png."""
    document = {
        "photos": len(benchmark.photos),
        "notes": benchmark.notes,
        "columns": {name: _without_nan(asdict(column)) for name, column in columns.items()},
    }
    numbers, plots = stem.with_suffix(".json"), stem.with_suffix(".png")
    write_text(numbers, json.dumps(document, indent=1, allow_nan=False) + "\n")
    with replacing(plots) as file:
        _plots(columns).savefig(file, format="png", dpi=130)
    return [numbers, plots]


def _cell(column: Column, figure: str) -> Text:
    value = _with_interval(column.figures[figure], ".1f")
    return Text.assemble(value, "\n", _with_interval(column.gains[figure], "+.1f")) if column.gains else value


def _with_interval(estimate: Estimate, form: str) -> Text:
    if isnan(estimate.value):
        return Text("-")
    return Text.assemble(f"{estimate.value:{form}} ", (f"({estimate.low:{form}} to {estimate.high:{form}})", "dim"))


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and isnan(value) else value


def _plots(columns: Mapping[str, Column]) -> Figure:
    curves = {name: curve for column in columns.values() for name, curve in column.curves.items()}
    figure = Figure((5.5 + 4.5 * len(curves), 4.8), layout="constrained")
    bars, *panels = figure.subplots(1, 1 + len(curves), squeeze=False)[0]
    _bars(bars, columns)
    for panel, (name, curve) in zip(panels, curves.items(), strict=True):
        panel.set(title=name, xlabel=curve.x_label, ylabel=curve.y_label)
        panel.grid(alpha=0.3)
        for place, column in enumerate(columns.values()):
            if name in column.curves:
                panel.plot(column.curves[name].x, column.curves[name].y, color=f"C{place}")
    legend = figure.legend(
        bars.containers[::2], [""] * len(columns), loc="outside upper left", ncols=len(columns), frameon=False
    )
    for text, name in zip(legend.get_texts(), columns, strict=True):
        text.set(text=name, parse_math=False)
    return figure


def _bars(panel: Axes, columns: Mapping[str, Column]) -> None:
    height = 0.8 / len(columns)
    for place, column in enumerate(columns.values()):
        value, low, high = np.array([(e.value, e.low, e.high) for e in column.figures.values()]).T
        ys = np.arange(len(value)) + (place + 0.5) * height - 0.4
        panel.barh(ys, value, height, color=f"C{place}")
        panel.errorbar((low + high) / 2, ys, xerr=(high - low) / 2, fmt="none", color="black", linewidth=1)
        panel.set_yticks(range(len(value)), list(column.figures))
    panel.invert_yaxis()
