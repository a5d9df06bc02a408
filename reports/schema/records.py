"""The records of a run folder. Later releases must go on reading these."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_validator

from cases.abi.dtypes import EVERY_DTYPE
from cases.abi.products import LINES, Target
from cases.abi.stored import Params, StoredCall, StoredTensor
from cases.checks.kinds import CheckKind
from cases.importers.recipe import CaseFile
from cases.inputs.levels import Level
from cases.policy.profiles import Profile
from cases.policy.waivers import FailureKind, InForce, Seen, Waiver
from cases.sentences import Sentence, WithSentences
from reports.schema.accuracy import Band, Count, Error, span_of_bands
from reports.schema.extent import Part, StoredSpan, merged, shared_spans

FORMAT = 3
Verdict = Literal["pass", "fail", "deviation", "unspecified", "waived", "skipped"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
RunVerdict = Literal["certified", "passed", "failed", "incomplete"]
RESUMABLE = ("certify", "accuracy")
Command = Literal["certify", "fuzz", "accuracy", "judge", "replay", "selfcheck"]
MODEL_CALL = "model call"
"""The key in `Result.details` that says which of a model's cases the check is."""
EXIT_CODES = {"certified": 0, "passed": 0, "failed": 1, "incomplete": 3}


class Spot(BaseModel):
    """One storage element that was wrong, for a stand-alone program to check."""

    tensor: str
    position: NonNegativeInt
    bits: str = Field(pattern=r"^0x[0-9a-f]+$")
    """What it should hold."""
    tolerance: float | None = None
    """How far its value may be from that; None asks for the same bits."""
    checksum: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """Where many results are right, this marks the wrong one: how many elements it has, and their CRC-32."""
    shape: list[int] | None = None
    """The wrong shape that the library reported for a result whose size depends on the data."""


class Baseline(BaseModel):
    """What the other backend of a differential run did with the call."""

    status: int
    output: StoredTensor | None
    margin: float


class Reproducer(WithSentences, BaseModel):
    calls: list[StoredCall] = Field(min_length=1)
    """Run in this order, `repeat` times over. The last one shows the fault."""
    repeat: int = Field(1, ge=1, le=10**6)
    cache: bool = False
    deterministic: bool = True
    """False if it needs the library's determinism switch left off."""
    confirmed: bool = False
    """It failed again on a freshly started backend."""
    expected: Sentence = ""
    actual: Sentence = ""
    statuses: list[int] = []
    """The stage-1 statuses that the last call may return; any, if empty."""
    spots: list[Spot] = []
    baseline: Baseline | None = None
    detail: str = ""
    """All that the backend said, such as a plug-in's traceback."""
    rules: list[Sentence] = []
    """What the page says about the last call."""


class Failure(WithSentences, BaseModel):
    kind: FailureKind
    cause: str
    api: str
    dtype: str
    out_dtype: str
    message: Sentence
    count: Count = 1
    """Wrong elements, or calls where the fault is not in an element."""
    ulp: Error | None = None
    relative: Error | None = None
    """The largest relative error of the calls' worst elements."""
    bands: list[str] = []
    span: StoredSpan | None = None
    """The smallest and the largest magnitude of the first input at which it was seen."""
    parts: list[Part] = []
    """Where it was seen within the span, if that has gaps."""
    other_spans: dict[str, StoredSpan] = {}
    """As `span`, for the other operands of an elementwise operator."""
    waiver: int | None = None
    """The index of the first waiver that covers it."""
    reproducer: Reproducer | None = None

    @property
    def extent(self) -> list[Part]:
        """Empty where the failure has no magnitude."""
        span = joined_span([self])
        return self.parts or ([Part(*span, self.ulp)] if span else [])

    def absorb_extent(self, other: Failure) -> None:
        parts = merged([*self.extent, *other.extent]) if self.extent and other.extent else []
        self.span, self.parts = joined_span([self, other]), parts if len(parts) > 1 else []
        self.other_spans = shared_spans([self.other_spans, other.other_spans])


def joined_span(failures: Iterable[Failure]) -> tuple[float, float] | None:
    """None unless each has a span. Format 1 stored only bands, whose edges then stand in."""
    spans = [failure.span or span_of_bands(failure.bands) for failure in failures]
    known = [span for span in spans if span]
    return (min(low for low, _ in known), max(high for _, high in known)) if all(spans) else None


def check_name(id: str) -> str:
    """What a waiver calls a check: its id without the entry point, the dtypes and a round's number."""
    _, kind, *rest = [*id.split("/"), ""]
    names = [part for part in rest if part and not {*part.split("-")} <= EVERY_DTYPE.keys()]
    if kind == "fuzz":
        return "fuzz/round"
    if kind == "value" and names and names[0].partition("-")[0] in ("dump", "golden"):
        kind = "judge"
    return "/".join([kind, *names])


def as_seen(failure: Failure, check: str) -> Seen:
    """`check` is the check's id."""
    whole = Seen(failure.api, failure.dtype, failure.kind, failure.cause, failure.ulp, joined_span([failure]))
    return whole._replace(other_spans=failure.other_spans, check=check_name(check))


def waivers_covering(failure: Failure, check: str, waivers: InForce) -> list[int]:
    """Each part of the failure finds its own waiver. Empty if any finds none."""
    whole, found = as_seen(failure, check), []
    for seen in [whole._replace(span=part[:2], ulp=part.ulp) for part in failure.extent] or [whole]:
        index = next(waivers.covering(seen), None)
        if index is None:
            return []
        found.append(index)
    return sorted(set(found))


def waiver_covering(failure: Failure, check: str, waivers: InForce) -> int | None:
    return min(waivers_covering(failure, check, waivers), default=None) if waivers else None


class Work(BaseModel):
    """The calls of one dtype whose values were judged, and their input elements."""

    calls: Count = 0
    elements: Count = 0


class OutputAccuracy(BaseModel):
    """The figures of one output. The first has no name."""

    output: str
    dtype: str
    """The first input's."""
    out_dtype: str
    bands: list[Band]


class Result(WithSentences, BaseModel):
    id: str
    api: str
    kind: CheckKind
    verdict: Verdict
    message: Sentence = ""
    dtype: str = ""
    out_dtype: str = ""
    host: str = ""
    card: Count = 0
    seconds: float = 0
    calls: Count = 0
    elements: Count = 0
    promised: Count = 0
    """Calls for which the page promises a result."""
    judged: Count = 0
    """Calls whose values were judged."""
    compared: Count = 0
    """Calls whose values were also set beside those of the other backend."""
    skipped: dict[Sentence, Count] = {}
    """Calls that were not run, and promised outputs that have no reference, by reason."""
    unjudged: dict[Sentence, Count] = {}
    """Calls that ran, where no single value is the right one, by reason."""
    work: dict[str, Work] = {}
    """For a fuzz round, by dtype."""
    status: int | None = None
    """What stage 1 returned, where the check is a single call."""
    expected: list[int] = []
    deviations: dict[str, Count] = {}
    failures: list[Failure] = []
    accuracy: list[Band] = []
    """Of the first output. Formats 1 and 2 added all outputs together."""
    accuracy_by_dtypes: dict[str, list[Band]] = {}
    """For a fuzz round, which mixes dtypes. A key is the input's and the output's, with a space between."""
    accuracy_by_output: list[OutputAccuracy] = []
    """Of the outputs after the first."""
    accuracy_against: list[OutputAccuracy] = []
    """Of every output, from the backend of --against."""
    curve: dict[Annotated[int, Field(gt=-(2**16), lt=2**16)], Error] = {}
    """The largest ULP error by log2 of the input's magnitude, or of a product's length."""
    details: dict[str, Sentence] = {}


class Environment(WithSentences, BaseModel):
    backend: Sentence
    soc: str
    soc_detected: bool = False
    line: str
    docs: str
    """The name of the bundled pages, or the release that a pages file names."""
    docs_digest: str = ""
    """The SHA-256 of the pages file, if --docs named one."""
    cann: str | None = None
    driver: str | None = None
    overflow_mode: Literal["infnan", "saturation"] = "infnan"
    aclnn: bool = True
    symbols: dict[str, str] = {}
    fingerprint: str = ""
    """A digest of the files behind the backend."""
    versions: dict[str, Sentence] = {}
    cannot_express: list[Sentence] = []
    tester: str
    cards: int = 1
    dtypes: list[str] = []
    """Those that a backend other than aclnn declares."""
    in_place: bool = False
    simulator: str = ""

    @field_validator("line")
    @classmethod
    def _known_line(cls, line: str) -> str:
        if line not in LINES:
            raise ValueError(f"it is none of {', '.join(LINES)}")
        return line

    @property
    def target(self) -> Target:
        return Target(
            self.line,
            self.docs,
            self.overflow_mode == "saturation",
            self.aclnn,
            self.backend == "torch_npu",
            tuple(self.dtypes),
            bool(self.simulator),
        )


class Finding(Reproducer):
    format: int = FORMAT
    id: str = Field(pattern=r"^[\w.-]+$")
    operator: str
    api: str
    kind: FailureKind
    cause: str
    message: Sentence
    count: Count
    ulp: Error | None = None
    relative: Error | None = None
    span: StoredSpan | None = None
    checks: list[str] = []
    affected: list[str] = []
    environment: Environment
    profile: Profile
    strict: bool = False
    waiver: str = ""
    """The entry that would waive it."""
    page: str = ""
    """The vendor's page of the entry point."""
    operators_file: str = ""
    """The --operators file that declares the operator. Only its name is kept, and nothing opens it."""
    backend: str = ""
    """The run's --backend, which nothing loads. Empty for dumped files, and in formats 1 and 2."""
    narrowed_by: list[Sentence] = []
    """What narrowed the run that found it, as sentences."""


class Dump(BaseModel):
    """The files that `judge` scores."""

    api: str
    input: str
    output: str
    more_inputs: list[str] = []
    more_outputs: list[str] = []
    dtype: str | None = None
    """One for all inputs, or one for each, between commas."""
    out_dtype: str | None = None
    shape: tuple[int, ...] | None = None
    more_shapes: list[tuple[int, ...]] = []
    attributes: dict[str, tuple[int, ...] | bool | int | str | None] = {}
    """A scalar or a float is text, such as "float32:2.5"."""
    saturating: bool = False
    expected: list[str] = []
    """Golden files, one for each output. With these, no oracle is used."""
    of_a_model: bool = False
    """`input` is then msprobe's dump.json, which names all else."""


class OperatorsFile(BaseModel):
    """The file of --operators. Workers get its text, and a run folder never holds that."""

    model_config = ConfigDict(frozen=True)
    name: str
    digest: str
    text: str = ""


class EntryPoint(BaseModel):
    """What reports need to know about an entry point, so that they need no record."""

    operator: str
    family: str
    params: Params
    page: str = ""
    elementwise: bool = False
    limits: dict[str, float] = {}
    """In ULP, by dtype, where the profile gives one."""
    looser: bool = False
    """Some limit is looser than the default."""
    dtypes: list[str] = []
    """Of the first input, as the page lists them for this line."""
    unread: list[int] = []
    """The lines of the page that could not be read."""


class Options(BaseModel):
    """Everything that decides a run's results. Files are held by content, since workers share no disk."""

    command: Command = "certify"
    backend: str = "numpy"
    soc: str | None = None
    docs: str | None = None
    pages: str = ""
    """The content of the file that --docs names."""
    pages_digest: str = ""
    operators: OperatorsFile | None = None
    level: Level = "standard"
    op: list[str] = []
    dtype: list[str] = []
    profile: Profile = Profile()
    strict: bool = False
    waivers: list[Waiver] = []
    seed: int = 0
    timeout: float = 30
    cases: list[CaseFile] = []
    exhaustive: bool = False
    against: str | None = None
    margin: float = 1
    time: float = 60
    lanes: int = 1
    """How many workers each fuzz for `time`."""
    range: StoredSpan | None = None
    findings: list[Finding] = []
    """Past findings to replay."""
    dump: Dump | None = None
    specimens: list[str] = []


class Gap(WithSentences, BaseModel):
    """Something that a run did not cover."""

    heading: Sentence
    """One of a few, by which a report counts them."""
    reason: Sentence
    names: list[str] = []
    """Of operators or entry points."""
    extent: Sentence = ""
    """How many calls or checks."""


class RunInfo(WithSentences, BaseModel):
    format: int = FORMAT
    verdict: RunVerdict = "incomplete"
    why: list[Sentence] = []
    counts: dict[str, Count] = {}
    planned: Count = 0
    command: str
    seed: int
    profile: str
    environment: Environment
    against: Environment | None = None
    not_covered: list[Sentence] = []
    notes: list[Sentence] = []
    gaps: list[Gap] = []
    """Those that were known before the run, and that its results do not show."""
    in_suite: Count = 0
    """How many entry points of these pages the suite can test. Formats 1 and 2 do not say."""
    without_reference: Count = 0
    """How many others the pages have."""
    stale_waivers: list[int] = []
    started: str
    finished: str | None = None
    resumable: bool = True
    """False if a mistake in the user's files stopped it, which would stop it again."""
    scope: Sentence = ""
    """What a certificate would be for. Empty if the selection is no whole group."""
    not_selected: list[str] = []
    """The default operators that the selection leaves out."""
    entry_points: dict[str, EntryPoint] = {}
    deviations: dict[str, tuple[str, str]] = {}
    """The summary and the evidence of each deviation that the run met."""
    options: Options

    @field_validator("started", "finished")
    @classmethod
    def _is_a_time(cls, text: str | None) -> str | None:
        if text is not None and datetime.datetime.fromisoformat(text).tzinfo is None:
            raise ValueError("it has no time zone")
        return text

    @property
    def is_loose(self) -> bool:
        return self.options.profile.vendor or any(entry.looser for entry in self.entry_points.values())

    def is_own(self, api: str) -> bool:
        return api in self.entry_points and self.entry_points[api].family == "own"

    def operator_of(self, api: str) -> str:
        return self.entry_points[api].operator if api in self.entry_points else api
