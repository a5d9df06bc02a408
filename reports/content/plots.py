"""Plots of ULP error against the input, with the limit drawn in."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from cases.abi.dtypes import FLOATS
from reports.analysis.run import Run
from reports.analysis.tables import measured
from reports.content.document import Picture

_FLOOR, _CEILING = 0.05, 1e18  # a log axis has no place for an exact result
_MOST_PICTURES = 12
_COLOURS = ("#1d5aa8", "#8a94a3")
_POWERS = (-1024, -126, -24, -8, 0, 8, 128)


@dataclass
class _Curve:
    points: dict[int, float] = field(default_factory=dict)
    limit: float | None = None


def _curves(run: Run, operator: str, dtype: str) -> _Curve:
    """The larger of the in-place and the ordinary form, for a dtype into itself."""
    curve = _Curve()
    apis = (api for api, entry in run.info.entry_points.items() if entry.operator == operator)
    for result in measured([result for api in apis for result in run.by_api.get(api, ())]):
        if result.dtype == dtype and result.out_dtype == dtype:
            curve.limit = result.accuracy[0].limit
            curve.points |= {
                power: max(ulp, curve.points.get(power, 0)) for power, ulp in result.curve.items()
            }
    return curve


def pictures(runs: Mapping[str, Run]) -> Iterator[Picture]:
    """One picture per operator, with a panel per dtype. A second run is drawn in grey, behind the first."""
    entries = {entry.operator: entry for run in runs.values() for entry in run.info.entry_points.values()}
    for name, entry in list(entries.items())[:_MOST_PICTURES]:
        panels = {
            dtype: {label: _curves(run, name, dtype) for label, run in runs.items()} for dtype in FLOATS
        }
        panels = {
            dtype: curves
            for dtype, curves in panels.items()
            if any(curve.points for curve in curves.values())
        }
        if not panels:
            continue
        width = 2.9 * len(panels) + 0.4
        figure = Figure(figsize=(width, 2.5))
        figure.subplots_adjust(left=0.75 / width, right=1 - 0.1 / width, bottom=0.2, top=0.88, wspace=0.25)
        all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (dtype, curves) in zip(all_axes, panels.items(), strict=True):
            _draw(axes, f"{name}, {dtype}", curves, entry.elementwise)
        all_axes[0].set_ylabel("largest error (ULP)")
        svg = io.BytesIO()
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "aclnn"}):
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        yield Picture(f"The largest ULP error of {name}, for each float dtype", svg.getvalue())


def _draw(axes: Axes, title: str, curves: dict[str, _Curve], by_magnitude: bool) -> None:
    top = 10.0
    for depth, (label, curve) in enumerate(curves.items()):
        powers = sorted(curve.points)
        errors = [min(max(curve.points[power], _FLOOR), _CEILING) for power in powers]
        axes.plot(
            powers,
            errors,
            ".-",
            markersize=2.5,
            linewidth=1,
            color=_COLOURS[depth],
            label=label,
            zorder=3 - depth,
        )
        top = max(top, 3 * max(errors, default=0), 3 * (curve.limit or 0))
    if limit := next(iter(curves.values())).limit:
        axes.axhline(limit, color="#b91c1c", linestyle="--", linewidth=1, label=f"limit {limit:g}")
    axes.set(yscale="log", ylim=(_FLOOR * 0.8, top))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())
    if by_magnitude:
        axes.set_xscale("symlog", linthresh=16)
        drawn = [power for curve in curves.values() for power in curve.points]
        axes.set_xlim(min(drawn) * 1.1 - 1, max(drawn) * 1.1 + 1 if max(drawn) > 0 else 1)
        ticks = [power for power in _POWERS if min(drawn) <= power <= max(max(drawn), 0)]
        axes.set_xticks(ticks, [str(power) for power in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("log2 |input|" if by_magnitude else "log2 of the number of factors", fontsize=9)
    axes.set_title(title, fontsize=10)
    axes.tick_params(labelsize=8)
    axes.legend(fontsize=7, loc="upper right", framealpha=0.7)
