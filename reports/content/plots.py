"""Plots of ULP error against the input. They are plain SVG, so hundreds are cheap."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cases.abi.dtypes import FLOATS
from cases.messages import join, labelled, msg
from reports.analysis.run import Run
from reports.analysis.tables import measured
from reports.content.document import Picture

_FLOOR, _CEILING = 0.05, 1e18  # a log axis has no place for an exact result
_COLOURS = ("#1d5aa8", "#8a94a3")
_POWERS = (-1024, -126, -24, -8, 0, 8, 24, 128, 1024)
_PANEL, _LEFT, _RIGHT, _TOP, _BOTTOM, _HEIGHT = 290, 44, 278, 22, 160, 180  # in pixels


@dataclass
class _Curve:
    points: dict[int, float] = field(default_factory=dict)
    limit: float | None = None


def _curve(run: Run, operator: str, dtype: str) -> _Curve:
    """The larger of the in-place and the ordinary form, for a dtype into itself."""
    curve = _Curve()
    for result in measured(run.results_of(operator)):
        if result.dtype == dtype and result.out_dtype == dtype:
            curve.limit = result.accuracy[0].limit
            curve.points |= {
                power: max(ulp, curve.points.get(power, 0)) for power, ulp in result.curve.items()
            }
    return curve


def pictures(operator: str, *runs: Run) -> Iterator[Picture]:
    """One picture with a panel for each dtype. A second run is drawn in grey, behind the first."""
    panels = {dtype: [_curve(run, operator, dtype) for run in runs] for dtype in FLOATS}
    panels = {dtype: curves for dtype, curves in panels.items() if any(curve.points for curve in curves)}
    if not panels:
        return
    groups = (
        f'<g transform="translate({_PANEL * k})">{"".join(_panel(*panel))}</g>'
        for k, panel in enumerate(panels.items())
    )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_PANEL * len(panels)}" height="{_HEIGHT}" '
        f'font-family="sans-serif" font-size="11" text-anchor="middle">{"".join(groups)}</svg>'
    )
    entries = (
        entry for run in runs for entry in run.info.entry_points.values() if entry.operator == operator
    )
    if any(entry.elementwise for entry in entries):
        axes = "the largest error in ULP against log2 of the input's magnitude. The red line is the limit."
    else:
        axes = "the largest error in ULP against log2 of the number of terms."
    caption = join([labelled(operator, axes), "The old run is grey." if len(runs) > 1 else ""], " ")
    yield Picture(msg("The largest ULP error of {operator}", operator=operator), svg, caption)


def _panel(dtype: str, curves: Sequence[_Curve]) -> Iterator[str]:
    powers = [0, *(power for curve in curves for power in curve.points)]
    errors = [curves[0].limit or 0, *(error for curve in curves for error in curve.points.values())]
    low, high = math.asinh((min(powers) - 1) / 16), math.asinh((max(powers) + 1) / 16)
    top = math.log10(min(max(3 * max(errors), 10), 3 * _CEILING))

    def x(power: int) -> float:
        return round(_LEFT + (math.asinh(power / 16) - low) / (high - low) * (_RIGHT - _LEFT), 1)

    def y(error: float) -> float:
        floor = math.log10(_FLOOR * 0.8)
        share = (math.log10(min(max(error, _FLOOR), _CEILING)) - floor) / (top - floor)
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)

    yield f'<text x="{(_LEFT + _RIGHT) / 2}" y="14" font-size="12">{dtype}</text>'
    for decade in range(-1, int(top) + 1)[:: 1 + int(top) // 6]:
        yield f'<path d="M{_LEFT} {y(10.0**decade)}H{_RIGHT}" stroke="#e3e7ec"/>'
        label = f"{10.0**decade:g}" if decade < 4 else f"1e{decade}"
        yield f'<text x="{_LEFT - 4}" y="{y(10.0**decade) + 4}" text-anchor="end">{label}</text>'
    for power in (power for power in _POWERS if min(powers) <= power <= max(powers)):
        yield f'<path d="M{x(power)} {_BOTTOM}v4" stroke="#566170"/>'
        yield f'<text x="{x(power)}" y="{_BOTTOM + 15}">{power}</text>'
    yield f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}V{_TOP}z" fill="none" stroke="#566170"/>'
    if limit := curves[0].limit:
        yield f'<path d="M{_LEFT} {y(limit)}H{_RIGHT}" stroke="#b91c1c" stroke-dasharray="4 3"/>'
    for curve, colour in reversed([*zip(curves, _COLOURS, strict=False)]):
        points = [f"{x(power)},{y(error)}" for power, error in sorted(curve.points.items())]
        line = " ".join(points * 2 if len(points) == 1 else points)
        pen = f'fill="none" stroke="{colour}" stroke-width="1.5" stroke-linecap="round"'
        yield f'<polyline points="{line}" {pen}/>'
