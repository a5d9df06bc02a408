"""Some check reaches each deviation and each known fault. A name that none reaches may hide a gap."""

import numpy as np
import pytest
from support import CATALOGUE, judged, odd, operator_for, quick, registry, specimen

from cases.abi.call import is_named
from cases.abi.dtypes import DTYPES, convert
from cases.abi.products import LINES, Target
from cases.checks.listing import checks_of
from cases.declaring.truths import Bounded, Indexed, Mapped
from cases.inputs.randomness import Stream
from cases.policy.profiles import Profile
from cases.policy.reading import KNOWN_FAULTS_FILE, load_waivers
from cases.policy.waivers import Seen, in_force
from cases.rules.deviation_tables import deviation_entries
from cases.rules.deviations import DEVIATIONS, KNOWN_FAULTS
from cases.rules.status_deviations import STATUS_DEVIATIONS
from conformance.judging.mapped import flat_operands, grader_for

IN_STATUSES = {each.deviation.id for each in STATUS_DEVIATIONS}
# These name dozens of operators, and searching them all is slow.
WHERE_TO_LOOK = {
    "complex32-scalar": "Adds",
    "binary-scalar-not-promoted": "Divs DivMods Muls RemainderTensorScalar RemainderScalarTensor FmodScalar",
    "binary-unlisted-dtype": "Atan2 Gcd Mul",
    "binary-cast-unchecked": "FloorDivide FmodTensor",
    "binary-listed-dtype-refused": "Gcd XLogYScalarSelf",
    "strided-out-dtype": "Complex",
}
# The status checks send views only of the plainest dtype.
KINDS = {"strided-out-dtype": "layout", "prelu-backward-flat-weight": "layout"}
# No check sends such a call. Case files, models and the fuzzer can.
UNSENT = {
    "ada-layer-norm-short-scale",
    "einsum-any-letters",
    "pad-gradient-long-pad",
    "sgd-dampening-unchecked",
}
# Where the truth offers another reading: an entry point, a product line and a dtype that have it.
IN_READINGS = {
    "cummin-skips-nan": "aclnnCummin 950 float32",
    "binary-other-compute-dtype": "aclnnRemainderTensorScalar A2 int32",
    "compared-scalar-wraps": "aclnnEqScalar A2 int8",
    "compared-rank-0-as-scalar": "aclnnGtTensor 950 float16",
    "isclose-in-float32": "aclnnIsClose A2 int32",
    "clamp-upper-bound-wins": "aclnnClamp A2 float32",
    "clamped-in-out-dtype": "aclnnClamp A2 int32",
    "empty-log-sum": "aclnnReduceLogSum A2 float32",
    "variance-about-rounded-mean": "aclnnVar A2 float16",
    "int64-compared-in-float32": "aclnnMaxDim INF int64",
    "replacement-clamped": "aclnnNanToNum A2 float16",
    "sign-of-nan": "aclnnSign A2 float32",
    "signbit-of-nan": "aclnnSignbit A2 float32",
    "angle-of-minus-zero": "aclnnAngleV2 A2 float32",
    "scalar-narrowed": "aclnnFloorDivides A2 float16",
    "operands-cast-to-out": "aclnnRsqrt A2 int32",
    "product-rounded-before-the-sum": "aclnnAddmm A2 float16",
    "step-plus-one": "aclnnApplyAdamWV2 A2 float32",
    "gates-in-page-order": "aclnnThnnFusedLstmCell A2 float32",
}
# The truth names the mistake, and the judge then names it for the product line.
MISTAKES = {"cummin-skips-nan": "nan-lost"}
# Where the judge knows it by the result: an entry point, a line, a dtype, and the result from the inputs.
IN_RESULTS = {
    "flushed-subnormal": ("aclnnSqrt 950 float32", lambda x: np.sqrt(np.where(abs(x) < 2.0**-126, x * 0, x))),
    "flushed-before-950": ("aclnnSqrt A2 float32", lambda x: np.sqrt(np.where(abs(x) < 2.0**-126, x * 0, x))),
    "other-zero": ("aclnnLog1p A2 float16", lambda x: np.where(x == -(2.0**-24), 0, np.log1p(x))),
    "outside-promised-range": ("aclnnSin A2 float32", lambda x: np.where(abs(x) > 1e7, np.nan, np.sin(x))),
    "promoted-range": ("aclnnMul A2 float16", np.multiply),
    "nan-skipped": ("aclnnMaximum INF float32", np.fmax),
}
# Only a library that is not aclnn has these.
ELSEWHERE = {"nan-payload", "integer-saturates", "scalar-promoted"}


def calls_of(operator, wanted):
    for check in sorted(
        filter(wanted, checks_of(operator, "standard")), key=lambda check: check.kind != "value"
    ):
        yield from check.calls(Stream(0, check.id))


@pytest.mark.system
@pytest.mark.parametrize("name", sorted(IN_STATUSES - UNSENT))
def test_some_status_check_sends_a_call_that_the_source_treats_differently(name):
    def operators(row):
        for api in (api for api in CATALOGUE.record_of if is_named(api, row.operators)):
            lines = [line for line in ("A2", "950", "INF", *LINES) if line in (row.lines or line)]
            registries = (registry(Target(line, "9.1")) for line in dict.fromkeys(lines))
            yield from [each[api] for each in registries if not each.reason_not_to_test(api)][:3]

    assert any(
        name in {each.id for each in operator.expectation(call).deviations.values()}
        for row in STATUS_DEVIATIONS
        if row.deviation.id == name
        for operator in operators(row)
        if is_named(operator.api, WHERE_TO_LOOK.get(name, "*"))
        for call in calls_of(operator, lambda check: check.kind == KINDS.get(name, "status"))
    )


def deviating_results(operator, call, name):
    """What a library that has the deviation would give."""

    def has_it(each):
        return each.deviation and each.deviation.id == MISTAKES.get(name, name)

    first, *rest = operator.truths.truth(call) or [None]
    if isinstance(first, Mapped):
        for reading in (each for each in first.readings if has_it(each)):
            grader = grader_for(operator, reading, call.output.dtype, Profile())
            values = grader.value(grader.operands(flat_operands(first, call.output.shape)))
            yield [convert(values, call.output.dtype).reshape(call.output.shape)]
    elif isinstance(first, Bounded):
        for estimate in (each for each in first.others() if has_it(each)):
            later = [
                each.preferred if isinstance(each, Indexed) else convert(each.estimate.centre, out.dtype)
                for each, out in zip(rest, list(call.outputs.values())[1:], strict=True)
            ]
            yield [convert(estimate.centre, next(iter(call.outputs.values())).dtype), *later]


@pytest.mark.system
@pytest.mark.parametrize("name", IN_READINGS)
def test_some_input_tells_the_other_reading_from_the_right_one(name):
    api, line, dtype = IN_READINGS[name].split()
    operator = operator_for(api, line=line, docs="9.1")
    calls = calls_of(operator, lambda check: check.typing[0] == dtype or check.name == "crossed/axis-of-0")
    judgements = (
        judged(call, *map(np.asarray, results), operator.target)
        for call in calls
        if operator.expectation(call).valid and call.output.size
        for results in deviating_results(operator, call, name)
    )
    assert any(name in (*each.deviations, *(fault.cause for fault in each.faults)) for each in judgements)
    waivers = in_force(load_waivers(KNOWN_FAULTS_FILE, CATALOGUE), line, line, "9.1.0")
    assert bool(list(waivers.covering(Seen(api, dtype, "value", name)))) == (name in KNOWN_FAULTS)


@pytest.mark.system
@pytest.mark.parametrize("name", IN_RESULTS)
def test_some_input_shows_a_result_that_the_judge_names(name):
    where, function = IN_RESULTS[name]
    api, line, dtype = where.split()
    operator = operator_for(api, line=line, docs="9.1", saturating=line == "INF")

    def names(call):
        with np.errstate(all="ignore"):
            result = convert(function(*call.operands), call.output.dtype)
        judgement = judged(call, np.asarray(result), operator.target)
        return (*judgement.deviations, *(fault.cause for fault in judgement.faults))

    calls = calls_of(operator, lambda check: check.kind == "value" and check.typing[0] == dtype)
    assert any(name in names(call) for call in calls)


@pytest.mark.system
def test_a_run_meets_each_of_the_others(cli, make_home):
    runs = [
        ["--backend", f"aclnn:home={make_home(version='9.1.0', soc=soc)}", "--op", op, "--dtype", dtype]
        for soc, op, dtype in [
            ("Ascend950PR_9579", "prod", "uint8,bfloat16"),
            ("Ascend910B3", "prod", "float32"),
            ("Ascend910B3", "expm1", "float16"),
            ("Ascend310P3", "prod", "int8"),
        ]
    ]
    runs.append([*quick("expm1"), "--backend", odd("Truncates")])
    runs.append(["--op", "arg_max", "--dtype", "float32", "--backend", specimen("argmax-lowest-lane")])
    runs.append([*quick("uniform", "float16"), "--backend", specimen("uniform-rounded")])
    ended = [cli("certify", *flags, "--waivers", "known-faults") for flags in runs]
    assert [each.code for each in ended] == [0] * len(runs)
    met = {name for each in ended for result in each.run.records for name in result.deviations}
    met |= {failure.cause for each in ended for failures in each.run.waived.values() for failure in failures}
    assert {*DEVIATIONS, *KNOWN_FAULTS} - IN_STATUSES - {*IN_READINGS, *IN_RESULTS} - ELSEWHERE - met == set()


def test_the_tables_state_each_id_once_and_name_only_what_exists():
    stated = [id for id, entry in deviation_entries() if entry.summary]
    assert len(stated) == len(set(stated))
    rows = [row for _, entry in deviation_entries() for row in entry.statuses]
    names = {name.lstrip("=") for row in rows for name in row.operators.split()} - {"*"}
    assert {
        name for name in names if not {f"aclnn{name}", f"aclnnInplace{name}"} & {*CATALOGUE.record_of}
    } == set()
    assert {line for row in rows for line in row.lines.split()} <= {*LINES}
    assert {dtype for row in rows for dtype in row.dtypes.split()} <= {*DTYPES}
