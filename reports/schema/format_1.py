"""Fills in what format 1 did not store. It knew ten entry points, so this table never changes."""

from __future__ import annotations

from cases.abi.dtypes import DTYPES, FLOATS
from cases.abi.stored import FORMAT_1_PARAMS
from cases.policy.profiles import DEFAULT_LIMITS
from reports.schema.records import EntryPoint, Result, RunInfo

_FUNCTIONS = {"Expm1": "expm1", "Log1p": "log1p", "Exp2": "exp2"}
_OTHERS = {
    "Prod": ("prod", "reduction"),
    "CircularPad2d": ("circular_pad2d", "data-movement"),
    "ProdDim": ("prod_dim", "reduction"),
    "CircularPad3d": ("circular_pad3d", "data-movement"),
}
_DEFAULT = ("expm1", "log1p", "exp2", "prod", "circular_pad2d")
_NO_VALUES = ("status", "selfcheck", "case", "replay")


def upgrade(info: RunInfo, results: list[Result]) -> None:
    for api, params in FORMAT_1_PARAMS.items():
        name = api.removeprefix("aclnn").removeprefix("Inplace")
        operator, family = _OTHERS.get(name) or (_FUNCTIONS[name], "unary-transcendental")
        limits = {
            dtype: info.options.profile.limit(operator, dtype) for dtype in FLOATS if name in _FUNCTIONS
        }
        looser = any(limit > DEFAULT_LIMITS[dtype] for dtype, limit in limits.items())
        info.entry_points[api] = EntryPoint(
            operator=operator,
            family=family,
            params=params,
            elementwise=name in _FUNCTIONS,
            looser=looser,
            dtypes=list(DTYPES),
        )
    info.not_selected = [name for name in _DEFAULT if info.options.op and name not in info.options.op]
    info.scope = "" if info.not_selected else "the default operators"
    for result in results:
        # Format 1 counts only the elements that were computed, so these are lower bounds.
        result.judged = int(result.elements > 0 and result.verdict != "unspecified")
        result.compared = result.judged if info.options.against else 0
        is_about_values = result.kind not in _NO_VALUES and not result.id.endswith(("/empty", "/if-accepted"))
        result.promised = int(is_about_values and result.calls > 0)
