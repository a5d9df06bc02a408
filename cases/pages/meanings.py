"""Turns sentences into facts. A sentence is read only if every one of its clauses matches a pattern."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from cases.abi.call import Signature
from cases.abi.kinds import DATA_KINDS, POINTER_KINDS, TYPED_KINDS
from cases.abi.promise import Fact, FactKind
from cases.pages.clauses import Clause, clauses_of, digest, parameter_named
from cases.pages.layout import Sentence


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


Meaning = Callable[[_Found], Iterable[Fact]]


def _nothing(found: _Found) -> list[Fact]:
    return []


def _each(*kinds: FactKind) -> Meaning:
    """Rules for each parameter by itself."""

    scopes = {"null": POINTER_KINDS, "all-null": POINTER_KINDS, "dtype": (*TYPED_KINDS, "dtype")}
    return lambda found: [Fact(kind, found.about(*scopes.get(kind, DATA_KINDS))) for kind in kinds]


def _between(*kinds: FactKind) -> Meaning:
    return lambda found: [Fact(kind, found.related or found.about(*DATA_KINDS)) for kind in kinds]


def _condition(*ids: str) -> Meaning:
    """Rules that the operator's family defines. The page supplies only their status."""
    return lambda found: [Fact("condition", values=(id,)) for id in ids]


def _all(*meanings: Meaning) -> Meaning:
    return lambda found: [fact for meaning in meanings for fact in meaning(found)]


def _dtypes(kind: FactKind) -> Meaning:
    return lambda found: [Fact(kind, found.about(*TYPED_KINDS), found.clause.dtypes)]


def _formats(found: _Found) -> list[Fact]:
    return [Fact("formats", found.about(*DATA_KINDS), found.clause.formats)]


def _ranks(found: _Found) -> list[Fact]:
    numbers = [int(each.translate(_DIGITS)) for each in found.match.groups() if each]
    ranks = {*range(min(numbers[:2]), max(numbers[:2]) + 1), *numbers[2:]}
    return [Fact("ranks", found.about(*DATA_KINDS), tuple(map(str, sorted(ranks))))]


def _max_rank(found: _Found) -> list[Fact]:
    return [Fact("max-rank", found.about(*DATA_KINDS), (found.match[1],))]


def _too_many_axes(found: _Found) -> list[Fact]:
    return [Fact("rank", found.about(*DATA_KINDS), tuple(map(str, range(int(found.match[1]) + 1))))]


def _null(found: _Found) -> list[Fact]:
    """A bare "tensor" stands for the input."""
    unnamed = found.input if "ensor" in found.match[0] else ()
    named = found.about(*POINTER_KINDS) if found.named or not unnamed else ()
    return [Fact("null", tuple(dict.fromkeys((*unnamed, *named))))]


def _cast_to_last(found: _Found) -> list[Fact]:
    """castable goes from the promotion of `params`, or of all promoted inputs, to that of `values`."""
    *sources, targets = found.clause.names or [found.output]
    return [Fact("castable", tuple(name for group in sources for name in group), targets)]


def _cast_from_subject(found: _Found) -> list[Fact]:
    sources = found.clause.names[0] if len(found.clause.names) > 1 else found.subject
    return [Fact("castable", sources, found.clause.names[-1])]


def _cast_to_subject(found: _Found) -> list[Fact]:
    groups = found.clause.names
    targets, groups = (
        (groups[0], groups[1:]) if found.clause.skeleton.startswith("PT") else (found.subject, groups)
    )
    sources = tuple(name for group in groups for name in group)
    return [Fact("castable", sources, targets or found.output)]


def _accurate(found: _Found) -> list[Fact]:
    bounds = tuple(
        re.sub(r"(\d+)\^(\d+)", lambda m: str(int(m[1]) ** int(m[2])), each) for each in found.match.groups()
    )
    return [Fact("accurate", found.input, (*bounds, *found.clause.dtypes))]


def _not_all(found: _Found) -> list[Fact]:
    return [Fact("not-all", found.related, found.clause.dtypes)]


def _scalar_table(found: _Found) -> list[Fact]:
    return [Fact("promotable", found.related), Fact("scalar-table")]


_DIGITS = str.maketrans("一二三四五", "12345")
_DIM_RANGE = r"[\[(]-\(?#(?:\+1\))?[,，]#(?:-1)?[\])]"
_BOUND = r"(-?[\d^]+)"
_OUT_SHAPE = _condition("out-shape")

_ERRORS: dict[str, Meaning] = {
    r"(?:[tT]ensor)?P?(?:中某个Tensor)?(?:中一个|中?存)?N": _null,
    r"指针T入参N": lambda found: [Fact("null", tuple(found.signature.named(*POINTER_KINDS)))],
    r"P全N": _each("all-null"),
    r"(?:PL?P?)?T(?:当前版本)?!支持|P了?!支持T|PT!D": _each("dtype"),
    r"PL?TF!支持": _each("dtype", "format"),
    r"P同时DT": _not_all,
    r"PTR!支持": _each("dtype", "rank"),
    r"PTFR!支持": _each("dtype", "format", "rank"),
    r"PT!支持!=|PT!=!": _all(_each("dtype"), _between("same-dtype")),
    r"PF!支持": _each("format"),
    r"PFZ|P使用了Z": _each("private-format"),
    r"PMT!支持T?": _between("promoted-dtype"),
    r"PL?!TM|PT!T?M|PT!支持TM|PTM失败|P!MT": _between("promotable"),
    r"(?:PT?)?(?:MT|TCT|T)![CM](?:P?T)?|P!CPT|erfc!CPT|!CPT?": _cast_to_last,
    r"P!CP?MT": lambda found: [Fact("castable", found.clause.names[0], sum(found.clause.names[1:], ()))],
    r"PL?P?T(?:PT?)?!=|P取值PT!=": _between("same-dtype"),
    r"PF(?:PF)?!=": _between("same-format"),
    r"PS(?:PS?)?!=P?": _between("same-shape"),
    r"PPTS!=": _between("same-dtype", "same-shape"),
    r"PSFT!=": _between("same-dtype", "same-format", "same-shape"),
    r"PL?(?:S|R|SR|中一个S)>(\d)": _too_many_axes,
    r"PSR!支持(?:（8维）)?|PS>R限制|PSR0>8|PLS!1~8|PR>7小于3|PR!3维!4|PR!合法": _each("rank"),
    r"P(?:LP)?S?!BM?|PS!B至P": _condition("broadcast"),
    r"P?S?BP?S?(?:PS?)?!=(?:PS)?|PSP?BS!=|PS!PBS|PS实际S?!=|PS!\[1\]|PS!inferS|PS!=预期S（P）": _OUT_SHAPE,
    r"PS!(?:功说明中)?M|PS!=PMS|PRinferSR!=|P\.S!=P\.S\(.*\)": _OUT_SHAPE,
    r"PBM失败BPS!=|PS!BBPS!=": _condition("broadcast", "out-shape"),
    rf"P(?:数组中(?:R|元素))?值?>(?:P|[tT]ensor(?:数组)?)?R?"
    rf"|P(?:取值|数值)?(?:越界)?!{_DIM_RANGE}|P取值越界|P!(?:P合理R|合法)": (_condition("dim")),
    # No argument can cause these.
    r"PT!int|当前处理器!支持\w*|API调用npuruntime接口异常|如SocVersion!支持": _nothing,
    r"P(?:数组中)?(?:元素|轴)重复|表示轴有重复": _condition("dim-repeated"),
    r"P中reduceRsize0|P轴空轴": _condition("empty-axis"),
}

_PROMISES: dict[str, Meaning] = {
    r"(?:PT?|T)?(?:仅?支持|：支持)T?D|P?TD|PDT|D": _dtypes("dtypes"),
    r"P?T?额外支持D": _dtypes("more-dtypes"),
    r"P?T?!支持(?:支持)?DT?": _dtypes("no-dtypes"),
    r"PT!支持同时D|T!PT同时D": _not_all,
    r"(?:F：?)?(?:仅?支持)?GF?": _formats,
    r"(?:S|R|SR|张量SR)?(?:仅?支持R?)?\[?([\d一二三四五])[维D]?"
    r"(?:(?:[-~到,]|(?<=维))([\d三四五])[维RD]?\]?)?(?:(0)|E)?": _ranks,
    r"(?:P?R|SR|VR|PS)?(?:!>|≤|支持(?=8$)|!支持(?=8维以上))(\d)(?:维以上)?": _max_rank,
    r"S!支持9D以上": lambda found: [Fact("max-rank", found.about(*DATA_KINDS), ("8",))],
    r"支持E": _each("empty"),
    r"[×-]|!支持V": _each("no-views"),
    r"(?:确定性(?:说明)?：)?(?:A(?:&?A)*)?默认确定性(?:实现)?": lambda found: [Fact("deterministic")],
    r"(?:P?T)?(?:PT?)?T?(?:XM|M（参见XT?M(?:/M)?）)|PXM": _scalar_table,
    r"(?:P?T)?(?:PT?|LT?)?T?M(?:支持V)?|PM": _between("promotable"),
    r"(?:P?T)?(?:P?T?|PTPT|P部)M?CT(?:支持V)?(?:（参见XM）)?|TPMTC|TPTTMPMCT": _cast_to_subject,
    r"T?CPM?T|TM到PT": _cast_from_subject,
    r"M(?:T支持|T)CPT": _cast_to_last,
    r"MT支持T里?": _nothing,  # the error list says the same, with its status
    r"(?:PT?|T|张量)?(?:PL?|P?L)?T?=(?<=T=)|P?TP+L?=": _between("same-dtype"),
    r"TP=DT": lambda found: [Fact("same-dtype", found.related, found.clause.dtypes)],
    r"TPMT=": lambda found: [Fact("result-dtype", found.named, found.subject)],
    r"TPMTM": _between("promotable"),
    r"!支持两个分别DTM": lambda found: [Fact("no-mix", values=found.clause.dtypes)],
    r"(?:\w*场景下)?P会转成D参": _nothing,
    r"(?:tensor)?P?S(?:PL?S?)?=|SPS?": _between("same-shape"),
    r"(?:ST|TS)P=|P(?:ST|TS)=": _between("same-dtype", "same-shape"),
    r"SFTP=": _between("same-dtype", "same-format", "same-shape"),
    r"P?TFR?P=": _between("same-dtype", "same-format"),
    r"FP=|PF=": _between("same-format"),
    r"P?S?RP=": _between("same-rank"),
    r"P?L?S(?:PL?S?)?B|PB(?:tensorSB)?|P?SP?=B|PLSPB": _condition("broadcast"),
    r"(?:tensor|P)?SPB(?:S=?)?|BS(?:=PS|PS?=|原S=)|PBtensorS=|P?S=PBS|P=PBS|PSM"
    r"|S(?:功说明中|示例中|根据上述)?M|S\(1\)": _OUT_SHAPE,
    rf"(?:取值|P元素)?{_DIM_RANGE}": _condition("dim"),
    r"P中元素!重复|表示轴!重复|中!=": _condition("dim-repeated"),
    # These repeat the prototype, or head a list.
    r"√|支持V|支持负数|支持所有T|无|注|确定性|约束|int|INT|int64_t(?:T整数)?|intT值|T(?:支持INT|支持int整型|int64_t)|"
    r"constaclDataType|TensorT|DT|F|TDCT|PTDCT": _nothing,
}

# Whole sentences, with their clauses joined by commas.
_SENTENCES: dict[str, Meaning] = {
    rf"DT\[{_BOUND},{_BOUND}\]时精度,>数值!保证,请使用CPU": _accurate,
    rf"当PTD,优先保障\[{_BOUND},{_BOUND}\]功精度": _accurate,
    rf"当PTD,受指令特性约束,仅当数值位于\[{_BOUND},{_BOUND}\]保证精度正常": _accurate,
    rf"当#=0,P取值!\[-1,0\],当#>0,P取值!{_DIM_RANGE}": _condition("dim"),
    r"P(?:true|false),P\.S!=P\.S\(.*\)": _OUT_SHAPE,
    # The judge accepts either type for the arithmetic, so these ask for nothing more.
    r"当P?TD,会CDT,CPT|(?:[^,]*,){0,2}当TD,CD运算,DT": _nothing,
    r"(?:当P1[^,]*,)?因DT精度有限,!表示所有小数,[^,]*存一定误差,选择更高精度T如D": _nothing,
    r"如果.*会导致算子执行超时（[^,]*）,场景最2轴[^,]*小于16,前面轴[^,]*超大": _condition("narrow-and-huge"),
    r"(?:[^,]*,){0,2}(?:当P?复数,P?复数|复数复数)": lambda found: [Fact("castable", values=found.output)],
}

# A clause with none of these words only describes its parameter.
_OBLIGES = re.compile(
    r"支持|必须|须|需(?!要?(?:进行|计算|填充|级联|连接|切分|压缩|取|向|四舍|反转|被|split|reduce))|不能|不可|不得|不允许|"
    r"禁止|仅|只|应[当该为]|范围|一致|相同|相等|一样|满足|小于|大于|等于|超过|高于|至少|最多|长度|精度|超时|要求|倍|"
    r"[Ss]hape(?!操作)(?<!reshape)|类型[为是]|格式"
)
_CONDITIONAL = re.compile(r"^(?:当(?!前)|如果|若|针对|对于)|时$")


def _meaning(
    table: dict[str, Meaning], clause: Clause, subject: tuple[str, ...], signature: Signature
) -> list[Fact] | None:
    for pattern, meaning in table.items():
        if match := re.fullmatch(pattern, clause.skeleton):
            return list(meaning(_Found(clause, match, subject, signature)))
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
    facts = _meaning(_SENTENCES, _as_one(clauses), sentence.subject, signature) if clauses else []
    if facts is None:
        facts = _facts_of_clauses(sentence, clauses, signature)
    return [_placed(fact, sentence) for fact in facts if fact.params or fact.kind not in _NEED_PARAMETERS]


# A sentence that is about several things takes the first, so that a claim on shapes hides no dtype rule.
_TOPICS = {
    "dtype": r"类型|(?i:dtype|float|int\d|bf16|fp\d)",
    "format": r"格式|(?i:format)|NZ",
    "shape": r"(?i:shape|size|broadcast|空tensor|dim|rank)"
    r"|形状|维|轴|广播|大小|长度|通道|规格|尺度|#|元素个数|为空(?!指针)|\dD",
}
_COLUMN_TOPICS = {"dtypes": "dtype", "formats": "format", "ranks": "shape"}
_NEED_PARAMETERS = (
    "dtypes",
    "more-dtypes",
    "no-dtypes",
    "formats",
    "ranks",
    "max-rank",
    "format",
    "rank",
    "no-views",
)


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
        found = _meaning(_ERRORS if sentence.status else _PROMISES, clause, subject, signature)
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
    # Determinism that is not the default is no promise, and no constraint either.
    if left and not re.search("确定性", text) and not re.search("一致性说明", sentence.context + text):
        facts.append(unread(sentence, signature, text))
    return list(dict.fromkeys(facts))
