"""Turns sentences into facts, by the patterns in zh/patterns.toml."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import tomli

from cases.abi.call import Signature
from cases.abi.kinds import DATA_KINDS, POINTER_KINDS, TYPED_KINDS
from cases.abi.promise import Fact, FactKind
from cases.pages.clauses import Clause, clauses_of, digest, parameter_named
from cases.pages.layout import Sentence

_DIGITS = str.maketrans("一二三四五", "12345")
# A clause with none of these words only describes.
_OBLIGES = re.compile(
    r"支持|必须|须|需(?!要?(?:进行|计算|填充|级联|连接|切分|压缩|取|向|四舍|反转|被|split|reduce))|不能|不可|不得|不允许|"
    r"禁止|仅|只|应[当该为]|范围|一致|相同|相等|一样|满足|小于|大于|等于|超过|高于|至少|最多|长度|精度|超时|要求|倍|"
    r"[Ss]hape(?!操作)(?<!reshape)|类型[为是]|格式"
)
_CONDITIONAL = re.compile(r"^(?:当(?!前)|如果|若|针对|对于)|时$")
# A sentence that is about several things takes the first, so that a claim on shapes hides no dtype rule.
_TOPICS = {
    "dtype": r"类型|(?i:dtype|float|int\d|bf16|fp\d)",
    "format": r"格式|(?i:format)|NZ",
    "shape": r"(?i:shape|size|broadcast|空tensor|dim|rank)"
    r"|形状|维|轴|广播|大小|长度|通道|规格|尺度|#|元素个数|为空(?!指针)|\dD",
}
_COLUMN_TOPICS = {"dtypes": "dtype", "formats": "format", "ranks": "shape"}
_DTYPE_LISTS = ("dtypes", "more-dtypes", "no-dtypes")
_NEED_PARAMETERS = (*_DTYPE_LISTS, "formats", "ranks", "max-rank", "format", "rank", "no-views")


@dataclass(frozen=True)
class _Found:
    """A clause that matched a pattern, and what it is about."""

    clause: Clause
    match: re.Match[str]
    subject: tuple[str, ...]
    signature: Signature

    @property
    def named(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for group in self.clause.names for name in group))

    @property
    def related(self) -> tuple[str, ...]:
        """The parameters that a relation holds between. "It must match self" leaves one of them unnamed."""
        complete = self.clause.skeleton.startswith("P") and len(self.named) > 1
        return self.named if complete else tuple(dict.fromkeys((*self.subject, *self.named)))

    @property
    def input(self) -> tuple[str, ...]:
        return (self.signature.input,) if self.signature.inputs else ()

    @property
    def output(self) -> tuple[str, ...]:
        return tuple(self.signature.outputs[:1])

    def about(self, *kinds: str) -> tuple[str, ...]:
        """The clause's own parameters, else its subject, else all; of these kinds only."""
        names = self.named or self.subject or self.signature.kinds
        return tuple(name for name in names if self.signature.kinds[name] in kinds)

    def each(self, kind: FactKind, *values: int | str) -> Fact:
        """A fact for each tensor by itself."""
        return Fact(kind, self.about(*DATA_KINDS), tuple(map(str, values)))


def _ranks(found: _Found) -> Fact:
    numbers = [int(each.translate(_DIGITS)) for each in found.match.groups() if each]
    return found.each("ranks", *sorted({*range(min(numbers[:2]), max(numbers[:2]) + 1), *numbers[2:]}))


def _null(found: _Found) -> Fact:
    """A bare "tensor" stands for the input."""
    unnamed = found.input if "ensor" in found.match[0] else ()
    named = found.about(*POINTER_KINDS) if found.named or not unnamed else ()
    return Fact("null", tuple(dict.fromkeys((*unnamed, *named))))


def _cast_to_last(found: _Found) -> Fact:
    """castable goes from the promotion of `params`, or of all promoted inputs, to that of `values`."""
    *sources, targets = found.clause.names or [found.output]
    return Fact("castable", sum(sources, ()), targets)


def _cast_from_subject(found: _Found) -> Fact:
    groups = found.clause.names
    return Fact("castable", groups[0] if len(groups) > 1 else found.subject, groups[-1])


def _cast_to_subject(found: _Found) -> Fact:
    groups = found.clause.names
    targets, *sources = groups if found.clause.skeleton.startswith("PT") else (found.subject, *groups)
    return Fact("castable", sum(sources, ()), targets or found.output)


def _accurate(found: _Found) -> Fact:
    bounds = (
        re.sub(r"(\d+)\^(\d+)", lambda m: str(int(m[1]) ** int(m[2])), each) for each in found.match.groups()
    )
    return Fact("accurate", found.input, (*bounds, *found.clause.dtypes))


_READINGS: dict[str, Callable[[_Found], Fact]] = {
    "null": _null,
    "any-null": lambda found: Fact("null", tuple(found.signature.named(*POINTER_KINDS))),
    "all-null": lambda found: Fact("all-null", found.about(*POINTER_KINDS)),
    "dtype": lambda found: Fact("dtype", found.about(*TYPED_KINDS, "dtype")),
    "formats": lambda found: found.each("formats", *found.clause.formats),
    "ranks": _ranks,
    "max-rank": lambda found: found.each("max-rank", found.match[1]),
    "below-rank": lambda found: found.each("max-rank", int(found.match[1]) - 1),
    "too-many-axes": lambda found: found.each("rank", *range(int(found.match[1]) + 1)),
    "cast-to-last": _cast_to_last,
    "cast-to-subject": _cast_to_subject,
    "cast-to-output": lambda found: Fact("castable", values=found.output),
    "cast-from-subject": _cast_from_subject,
    "cast-from-first": lambda found: Fact("castable", found.clause.names[0], sum(found.clause.names[1:], ())),
    "scalar-promotable": lambda found: Fact("promotable", found.related),
    "result-dtype": lambda found: Fact("result-dtype", found.named, found.subject),
    "accurate": _accurate,
}


def _fact(meaning: str, found: _Found) -> Fact:
    if meaning in _READINGS:
        return _READINGS[meaning](found)
    if meaning.startswith("?"):  # the operator defines the rule, and the page supplies only its status
        return Fact("condition", values=(meaning[1:],))
    kind = cast(FactKind, meaning)
    if kind in _DTYPE_LISTS:
        return Fact(kind, found.about(*TYPED_KINDS), found.clause.dtypes)
    if kind in ("deterministic", "scalar-table", "no-mix"):
        return Fact(kind, values=found.clause.dtypes)
    if kind in ("format", "private-format", "rank", "empty", "no-views"):
        return found.each(kind)
    return Fact(kind, found.related or found.about(*DATA_KINDS), found.clause.dtypes)


@functools.cache
def patterns(table: str) -> list[tuple[re.Pattern[str], list[str], str]]:
    """Each with its meanings and its example."""
    text = (Path(__file__).parent / "zh/patterns.toml").read_text("utf-8")
    text = text.replace("RANGE", r"[\[(]-\(?#(?:\+1\))?[,，]#(?:-1)?[\])]").replace("BOUND", r"(-?[\d^]+)")
    rows = tomli.loads(text)[table].items()
    return [(re.compile("|".join(forms)), meanings.split(), example) for example, (meanings, *forms) in rows]


def _meaning(table: str, clause: Clause, subject: tuple[str, ...], signature: Signature) -> list[Fact] | None:
    for pattern, meanings, _ in patterns(table):
        if match := pattern.fullmatch(clause.skeleton):
            return [_fact(meaning, _Found(clause, match, subject, signature)) for meaning in meanings]
    return None


def _as_one(clauses: list[Clause]) -> Clause:
    skeleton, names = ",".join(each.skeleton for each in clauses), sum((each.names for each in clauses), ())
    return Clause("", skeleton, names, clauses[0].dtypes, ())


def _in_column(clause: Clause, sentence: Sentence) -> Clause:
    """A cell such as "the same as self" takes its topic from its column."""
    topic = {"dtypes": "T", "formats": "F", "ranks": "S"}.get(sentence.place, "")
    return replace(clause, skeleton=topic + clause.skeleton) if clause.skeleton == "P=" else clause


def _placed(fact: Fact, sentence: Sentence) -> Fact:
    place = sentence.status, sentence.products, sentence.line, digest(sentence.text)
    return Fact(fact.kind, fact.params, fact.values, *place)


def unread(sentence: Sentence, signature: Signature, text: str = "") -> Fact:
    """`text` is the part that was not understood. A row's own parameter comes before those that it names."""
    words = re.findall(r"[A-Za-z]\w*", f"{sentence.condition} {sentence.text}", re.ASCII)
    names = [*sentence.subject, *filter(None, (parameter_named(word, signature) for word in words))]
    topics = (topic for topic, words in _TOPICS.items() if re.search(words, text or sentence.text))
    topic = _COLUMN_TOPICS.get(sentence.place) or next(topics, "value")
    is_list = sentence.place == "dtypes" and signature.kinds[names[0]] in TYPED_KINDS
    kind: FactKind = "unread-dtypes" if is_list else "unread"
    return _placed(Fact(kind, tuple(dict.fromkeys(names)), (topic,)), sentence)


def facts_of(sentence: Sentence, signature: Signature) -> list[Fact]:
    clauses = [_in_column(each, sentence) for each in clauses_of(sentence.text, signature)]
    facts = _meaning("sentences", _as_one(clauses), sentence.subject, signature) if clauses else []
    if facts is None:
        facts = _facts_of_clauses(sentence, clauses, signature)
    return [_placed(fact, sentence) for fact in facts if fact.params or fact.kind not in _NEED_PARAMETERS]


def _only_describes(sentence: Sentence, text: str) -> bool:
    """Prose that asks nothing of a caller. Determinism that is not the default is no promise either."""
    if sentence.status or sentence.place not in ("parameter", "constraint"):
        return False
    if "确定性" in text or "一致性说明" in sentence.context + text:
        return True
    return not _OBLIGES.search(text) and not re.search(r"(?i)[a-z\d不无]|[:：]$", text)


def _facts_of_clauses(sentence: Sentence, clauses: list[Clause], signature: Signature) -> list[Fact]:
    subject = sentence.subject
    may_describe = sentence.place == "parameter" and bool(subject)
    facts: list[Fact] = []
    left: list[Clause] = []
    for index, clause in enumerate(clauses):
        if sentence.condition or (index < len(clauses) - 1 and _CONDITIONAL.search(clause.text)):
            # What follows a condition must not be taken to hold always.
            if not may_describe or any(_OBLIGES.search(each.text) for each in clauses[index:]):
                left += clauses[index:]
            break
        if may_describe and not _OBLIGES.search(clause.text) and clause.skeleton not in ("G", "D"):
            continue
        found = _meaning("errors" if sentence.status else "promises", clause, subject, signature)
        is_orphan = sentence.place == "constraint" and not clause.names and not subject
        if found is None or (is_orphan and any(fact.params for fact in found)):
            left.append(clause)  # an orphan continues a heading or a table, whose subject is not known
        else:
            facts += found
        if sentence.status and clause.names:
            subject = clause.names[0]
    text = " ".join(clause.text for clause in left)
    if sentence.status and re.search(r"(?:^| )(?:并?且|但)|不会触发|除外", text):
        return [unread(sentence, signature)]  # what was read is only a part of the condition
    if left and not _only_describes(sentence, text):
        facts.append(unread(sentence, signature, text))
    return list(dict.fromkeys(facts))
