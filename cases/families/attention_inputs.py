"""The operands that the checks send to attention. Rows of one tensor alone would show few of its faults."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Operands, Shape, Typing
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import ByForm
from cases.declaring.named_inputs import NamedInputs, cut
from cases.declaring.named_shapes import dtypes_in
from cases.declaring.parts import Problems
from cases.declaring.sizes import ITEMS, Known
from cases.families import attention_plan as plans
from cases.families.attention_plan import DECODE, FUSED, NO_LIMIT, TRAINING, Plan
from cases.inputs import numbers
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream
from cases.inputs.rows import likely_places

_DESIGNS = ("seams", "random", "one-sign", "scales")
_MASKS = ("scattered", "head", "tail", "middle", "open")
_MOST_SCORES, _MOST_QUERY = 2**12, 2**12  # unless a check asks for the sizes by name
_LIVE_SHARE = 600 / 4096
_PEAK = 16  # a score this high outweighs thousands of others
_OFFSETS = np.array([0, 100, -100, -1000, -20000])  # -10000 is a mask's usual stand-in for -Inf
_SIZES = ("b", "numHeads", "nk", "sq", "sk", "d", "dv")


def _divisors(number: int) -> list[int]:
    return [each for each in range(number, 0, -1) if not number % each and number // each <= 64]


@dataclass(frozen=True, eq=False)
class AttentionInputs(NamedInputs):
    SETS_LONG_AXES = True
    HAS_WIDE_HEADS: ClassVar[bool] = False
    """A score then has a wide bound unless it has few terms, so one value set gives it one."""

    @functools.cached_property
    def _layouts(self) -> Sequence[str]:
        attribute = self.shapes.attributes["inputLayout"]
        assert isinstance(attribute, ByForm)
        return attribute.given

    # Sizes and attributes

    def _known(self, dtypes: Mapping[str, str], choose: Chooser, wish: Known) -> Known:
        """A valid call with as much of `wish` as the entry point allows."""
        shapes = self.shapes
        known = {**shapes.defaults} | shapes.begin(
            wish.get("form", choose.integer(0, len(self._layouts) - 1)), dtypes
        )
        optional = [name for name in shapes.inputs if shapes.tensors[name].optional]
        # Models mostly pass a mask, and nothing else.
        drawn = {name for name in optional if choose.integer(0, 3) > (2 if name == "attenMask" else 0)}
        known["absent"] = {*wish.get("absent", drawn)} | ({"pseShift", "dropMask"} - {*optional})
        known |= {name: wish.get(name, each.draw(known, choose)) for name, each in shapes.attributes.items()}
        known |= self._sizes(known, choose, wish)
        if "numKeyValueHeads" in shapes.attributes:
            known["numKeyValueHeads"] = (
                choose.pick([0, known["nk"]]) if known["nk"] == known["numHeads"] else known["nk"]
            )
        known |= self._sequence_lengths(known, choose)
        if known["stage"] == FUSED and known["sq"] == 1:
            known["innerPrecise"] %= 2
        plan = shapes.meanings(known)["plan"]
        if plan.decodes or not plan.leaves_each_query_a_key or (plan.has_triangle and not plan.scores):
            known |= {"preTokens": NO_LIMIT, "nextTokens": NO_LIMIT, "sparseMode": plans.DEFAULT_MASK}
        if known["stage"] != TRAINING and "attenMask" in known["absent"]:
            known["sparseMode"] = plans.DEFAULT_MASK
        plan = shapes.meanings(known)["plan"]
        known |= {"maskShape": choose.pick(plan.mask_shapes), "biasShape": choose.pick(plan.bias_shapes)}
        known |= {"dropBytes": -(-plan.scores // 128) * 16, ITEMS: 1}
        shapes.note_places(known)
        return known

    def _sizes(self, known: Known, choose: Chooser, wish: Known) -> Known:
        stage, layout = known["stage"], known["inputLayout"]
        b = 1 if layout == "TND" else wish.get("b", choose.pick((2, 1, 3)))
        sq = 1 if stage == DECODE else wish.get("sq", choose.pick((3, 1, 2, 17)))
        if stage == FUSED and layout == "BNSD_BSND" and sq == 1:
            sq = 2
        d = min(wish.get("d", choose.pick((16, 8, 64, 5))), self.shapes.size("d").longest)
        if stage == FUSED and (sq > 1 or (known["alignsBias"] and "pseShift" not in known["absent"])):
            d += -d % 16
        heads = max(known["numHeads"], 1)
        room = max(_MOST_SCORES // max(b * heads * sq, 1), 2)
        sk = wish.get("sk", min(choose.pick((5, max(sq, 1), 1, 2, 16, 33, 130)), room))
        nk = wish["nk"] if wish.get("nk") in _divisors(heads) else choose.pick(_divisors(heads))
        dv = min(wish.get("dv", choose.pick((d, d, d, (d + 1) // 2))), d) if known["narrowValues"] else d
        return dict(zip(_SIZES, (b, heads, nk, sq, sk, d, dv), strict=True))

    def _sequence_lengths(self, known: Known, choose: Chooser) -> Known:
        b, sq, sk = known["b"], known["sq"], known["sk"]
        if known["inputLayout"] == "TND":
            count = max(min(choose.pick((2, 1, 3, 5)), sq, sk), 1)
            queries = sorted({sq, *(choose.integer(1, sq - 1) for _ in range(count - 1))})
            # Where it can, no sequence has fewer keys than queries, so that every causal mode fits.
            if sk >= sq:
                keys = [each * sk // max(sq, 1) for each in queries[:-1]]
            else:
                keys = [(k + 1) * sk // len(queries) for k in range(len(queries) - 1)]
            return {"actualSeqQLen": tuple(queries), "actualSeqKvLen": (*keys, sk)}
        count = b if known["stage"] == DECODE else choose.pick((b, 1))
        keys = [sk - choose.integer(0, max(sk - 1, 0)) // choose.pick((1, 8)) for _ in range(count)]
        lengths = {"actualSeqQLen": (sq,) * count, "actualSeqKvLen": tuple(keys)}
        return {
            name: choose.pick([each, None]) if name in self.shapes.attributes else None
            for name, each in lengths.items()
        }

    def _around(self, typing: Typing, shape: Shape, choose: Chooser) -> Known:
        dtypes = self.operator.dtypes_by_name(typing)
        forms = [k for k, layout in enumerate(self._layouts) if len(layout[:4]) == len(shape)]
        if not forms:
            return self._known(dtypes, First(), {}) | {"first shape": shape}
        form = choose.pick(forms)
        axes = dict(zip(self._layouts[form].replace("T", "S"), shape, strict=False))
        if "H" in axes:
            axes["N"] = choose.pick([each for each in (2, 1, 3, 4) if not axes["H"] % each])
            axes["D"] = axes["H"] // axes["N"]
        room, wish = _MOST_QUERY, {"form": form}
        for axis, name, most in (("D", "d", 768), ("N", "numHeads", 32), ("B", "b", 16), ("S", "sq", 1031)):
            wish[name] = min(axes.get(axis, 1), most, max(room, 2))
            room //= max(wish[name], 16 if axis == "D" else 1)
        return self._known(dtypes, choose, wish)

    def shape_of_size(self, count: int) -> Shape:
        width = min(max(count // 2, 1), 24)
        rows = -(-count // (2 * width))
        return (rows, 2, width) if self._layouts[0] == "TND" else (1, 2, rows, width)

    def is_promised(self, rank: int) -> bool:
        return True

    # Values

    def _designed(self, known: Known, design: str, stream: Stream, style: str = "") -> Operands:
        prepared: dict[str, Array] = {}
        plan = self.shapes.meanings(known)["plan"]
        if "first shape" not in known and plan.has_values and known["d"]:
            if "attenMask" not in known["absent"]:
                prepared["attenMask"] = _mask(plan, known["maskShape"], style or stream.pick(_MASKS), stream)
            query, key = _queries_and_keys(plan, known["d"], prepared.get("attenMask"), design, stream)
            prepared |= {"query": plan.laid_out(query), "key": plan.laid_out(key)}

        def fill(name: str, dtype: str, shape: Shape) -> Array:
            if name == "attenMask" and name in prepared and dtype in ("bool", "uint8", "int8"):
                return prepared[name].view(dtype)
            if name in prepared:
                return convert(prepared[name], dtype)
            if name == "dropMask":
                return convert(stream.bytes(shape[0]), dtype)
            values = _normal(shape, stream)
            values = np.zeros(shape) if (design, name) == ("one-term", "queryRope") else values
            return convert(np.abs(values) + 1 if design == "one-sign" else values, dtype)

        return self._operands(known, fill, stream)

    def _exact(self, typing: Typing, known: Known, choose: Chooser, stream: Stream) -> Operands:
        return self._designed(known, stream.pick(_DESIGNS[:2]), stream)

    def _rough(self, typing: Typing, known: Known, choose: Chooser, stream: Stream) -> Operands:
        return self._designed(known, "random", stream)

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        return self._designed(self._around(typing, shape, choose), choose.pick(_DESIGNS), stream)

    def fit(self, operands: Operands) -> Operands:
        given = dict(zip(self.shapes.operand_names, operands, strict=True))
        if not isinstance(self.shapes.solution(operands), str) or given["inputLayout"] not in self._layouts:
            return self.without_undefined((), operands)
        wish = self.shapes.hints(given) | {"form": self._layouts.index(given["inputLayout"])}
        if 0 < wish["numHeads"] <= 256 and given["query"].ndim == 4:
            wish["numHeads"] = min(wish["numHeads"], given["query"].shape[given["inputLayout"].index("N")])
        if not 0 < wish["numHeads"] <= 256:
            return operands

        def fill(name: str, dtype: str, shape: Shape) -> Array:
            return cut(given[name][0] if name in self.shapes.lists else given[name], shape)

        dtypes = dict.fromkeys(self.shapes.tensors, "") | dtypes_in(given)
        return self._operands(self._known(dtypes, First(), wish), fill, Stream("fit"))

    # The checks

    def _each(
        self, typing: Typing, wishes: Sequence[Known], design: str, stream: Stream
    ) -> Iterator[Operands]:
        for wish in wishes:
            known = self._known(self.operator.dtypes_by_name(typing), stream, wish)
            yield self._designed(known, design, stream, wish.get("style", ""))

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        few = {"b": 1, "numHeads": 2, "sq": 2, "sk": 5, "d": 16}
        masked = {"absent": {"pseShift", "dropMask"}, "preTokens": NO_LIMIT, "nextTokens": NO_LIMIT}
        pairs = by_level(
            level,
            [(3, 7), (5, 300)],
            [(1, 1), (3, 7), (33, 33), (5, 300), (1, 1025), (130, 70), (2, 4099)],
            [*itertools.product((1, 3, 33, 130), (1, 7, 33, 300, 1025, 4099)), (1031, 515)],
        )
        sizes = [few | {"sq": sq, "sk": sk} for sq, sk in pairs]
        if level != "smoke":
            widest = self.shapes.size("d").longest
            sizes += [
                few | {"sq": 1031, "sk": 3},
                few | {"b": 67},
                few | {"numHeads": 256},
                few | {"d": widest},
                # Long keys are split between cores, on a path that must share them between heads too.
                few | {"b": 2, "numHeads": 6, "nk": 2, "sq": 1, "sk": 4099},
                few | {"numHeads": 4, "nk": 2, "sq": 17, "sk": 1025},
            ]
        runs = [
            few | masked | {"sq": sq, "sk": 4096, "style": style} for style in _MASKS[1:4] for sq in (1, 2)
        ]
        windows = [
            few
            | masked
            | {"sq": sq, "sk": sk, "sparseMode": mode, "preTokens": pre, "nextTokens": next, "style": "open"}
            for mode, sq, sk, pre, next in _WINDOWS[: by_level(level, 2, 9, 9)]
            if "sparseMode" in self.shapes.attributes or not mode
        ]
        sets = {each: functools.partial(self._each, typing, sizes, each) for each in _DESIGNS}
        sets["masks"] = functools.partial(self._each, typing, runs[: by_level(level, 3, 6, 6)], "seams")
        if "preTokens" in self.shapes.attributes:
            sets["windows"] = functools.partial(self._each, typing, windows, "seams")
        if self.HAS_WIDE_HEADS:
            sets["one-term"] = functools.partial(
                self._each, typing, [few | {"sq": 9, "sk": 40, "scaleValue": 0.125}], "one-term"
            )
        return {**sets}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return self._each(typing, [{"absent": set()}], "scales", stream)

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        small = {"b": 1, "numHeads": 1, "sq": 2, "sk": 3, "d": 16}
        limits = {"sk": 4200, "sq": 260, "d": 260}
        wishes = [small | {name: size} for name, most in limits.items() for size in sizes if size <= most]
        wishes = wishes[stream.integer(0, 1) :: 2] if not wide else wishes
        return self._each(typing, wishes, "seams", stream)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """Each layout with each grouping of heads. With equal sizes, only the values show a wrong axis."""
        sizes = [{"numHeads": 4, "nk": 4, "b": 4, "sq": 4, "sk": 4}, {"numHeads": 6, "nk": 2}, {"nk": 1}, {}]
        wishes = [each | {"form": form} for form in range(len(self._layouts)) for each in sizes]
        return self._each(typing, wishes, "random", stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """Causal attention with whole blocks of each size, and the usual widths of a head."""
        causal = {
            "b": 1,
            "absent": {"pseShift", "dropMask"},
            "preTokens": NO_LIMIT,
            "nextTokens": 0,
            "style": "open",
        }
        wishes = [
            causal | {"numHeads": heads, "sq": s, "sk": s, "d": d, "dv": d, "scaleValue": d**-0.5}
            for heads, s, d in ((2, 128, 64), (4, 64, 128), (1, 256, 128), (8, 16, 80), (2, 32, 256))
        ]
        return self._each(typing, wishes, "random", stream)


class RopeInputs(AttentionInputs):
    """The pages promise each multiple of 8. The vendor's first stages refuse a width that they would pad."""

    MOST_LONE_VIEWS, HAS_WIDE_HEADS = 2, True

    def _sizes(self, known: Known, choose: Chooser, wish: Known) -> Known:
        sizes = super()._sizes(known, choose, wish)
        d = sizes["d"] + -sizes["d"] % (16 if sizes["d"] < 128 else 128)
        return sizes | {"d": d, "dv": d, "dr": min(wish.get("dr", choose.pick((64, 8, 16))), d)}


# sparseMode, the numbers of queries and keys, preTokens and nextTokens.
_WINDOWS = (
    (plans.DEFAULT_MASK, 33, 40, NO_LIMIT, 0),
    (plans.RIGHT_DOWN_CAUSAL, 5, 40, 1, 1),
    (plans.LEFT_UP_CAUSAL, 20, 70, 1, 1),
    (plans.BAND, 20, 70, 9, 2),
    (plans.BAND, 3, 2100, 600, 0),
    (plans.DEFAULT_MASK, 140, 140, 17, 5),
    (plans.DEFAULT_MASK, 5, 40, -2, 7),
    (plans.LEFT_UP_CAUSAL, 70, 20, 1, 1),
    (plans.ALL_MASK, 5, 40, 1, 1),
)


def _normal(shape: Shape, stream: Stream) -> Array:
    count = math.prod(shape)
    return numbers.periodic(stream.normal(min(count, 4093)), count, stream).reshape(shape)


def _mask(plan: Plan, shape: Shape, style: str, stream: Stream) -> Array:
    """Beside scattered marks, long runs that hide whole tiles before, after or between the live keys."""
    if plan.has_triangle or style == "open":
        return plan.fitted(np.broadcast_to(False, shape))
    if style == "scattered":
        return plan.fitted(stream.below(2, math.prod(shape)).reshape(shape))
    keys = np.arange(shape[-1])
    live = math.ceil(shape[-1] * _LIVE_SHARE) + stream.below(3, math.prod(shape[:-1])).reshape(*shape[:-1], 1)
    head, tail = keys[::-1] >= live, keys >= live
    return plan.fitted({"head": head, "tail": tail, "middle": head & tail}[style])


def _queries_and_keys(plan: Plan, d: int, mask: Array | None, design: str, stream: Stream) -> tuple[Any, Any]:
    """In BNSD."""
    rows, scale = (plan.b, plan.numHeads, plan.sq), min(max(abs(plan.scaleValue), 2.0**-6), 8)
    query = _normal((*rows, d), stream) / (scale * math.sqrt(d))
    key = _normal((plan.b, plan.nk, plan.sk, d), stream)
    if design == "one-sign":  # thousands of nearly equal weights, on which a narrow sum stops growing
        return query / 16, key
    if design == "one-term":
        return (stream.below(d, math.prod(rows)).reshape(*rows, 1) == np.arange(d)) / scale, key
    if design == "scales":
        key[..., 0], query[..., 0] = (
            64,
            stream.choices(_OFFSETS, math.prod(rows)).reshape(rows) / (64 * scale),
        )
    if design != "seams":
        return query, key
    # Each query matches an outermost live key, the hidden key beside that, and a key at a tile's end.
    key, live = np.sign(key), ~plan.hidden(mask)
    side = stream.signs(math.prod(rows)).reshape(rows)
    outermost = np.where(side > 0, plan.sk - 1 - live[..., ::-1].argmax(-1), live.argmax(-1))
    seam = likely_places(math.prod(rows), plan.sk, "float16", stream).reshape(rows)
    matched = np.clip([outermost, outermost + side, seam], 0, plan.sk - 1)
    batch, head, _ = np.indices(rows, sparse=True)
    return key[batch, head // (plan.numHeads // plan.nk), matched].sum(0) * (_PEAK / (scale * d)), key
