import datetime
import functools
from dataclasses import replace
from pathlib import Path

import pytest
import tomli
from support import CATALOGUE, MATH_FAMILIES, registry

from cases.abi.call import is_named
from cases.abi.products import Target
from conformance.backends.protocol import Setup
from conformance.run.plan import plan
from conformance.run.survey import survey
from conformance.selfcheck import examine, network
from conformance.selfcheck.catalogue import SPECIMENS
from conformance.selfcheck.mutants import mutants_of, possible_faults
from reports.schema.records import Options

HARMLESS = tomli.loads(Path(__file__).with_name("harmless_mutants.toml").read_text("utf-8"))
OPERATORS, SETUP = registry(Target("950", "9.1")), Setup(line="950", docs="9.1")
DAY = datetime.datetime.now(datetime.timezone.utc).toordinal()
FIRST_DAY = datetime.date(2027, 1, 1).toordinal()
SAMPLE = (
    "expm1-dropped-term",
    "hole-float32",
    "empty-skips-checks",
    "prod-float16-accumulator",
    "pad-near-width-limit",
    "calls-exit",
    "repeats-wrap-copy",
    "round-decimals-at-most-9",
    "nan-to-num-zero-means-default",
    "equal-to-itself",
    "add-mixed-long",
    "cube-long",
    "outer-product-long",
    "second-output-as-the-first",
    "many-long-rows",
    "step-in-a-byte",
    "matmul-float32-long-tf32",
)
MARKS = {
    **dict.fromkeys(SAMPLE, ()),
    **dict.fromkeys(("prod-pairwise", "softmax-online"), pytest.mark.system),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=MARKS.get(name, pytest.mark.full)) for name in SPECIMENS]
)
def test_the_standard_level_catches_each_fault_and_passes_each_legal_backend(cli, name):
    ended = cli("selfcheck", "--specimens", name)
    [result] = ended.run.records
    assert (ended.code, result.verdict) == (0, "pass"), result.message
    assert SPECIMENS[name].legal or result.details["caught by"].startswith("aclnn")


def test_the_table_sets_the_vendors_test_beside_ours(cli):
    ended = cli("selfcheck", "--specimens", "pad-reflects,null-is-invalid")
    assert [result.details["vendor's test"] for result in ended.run.records] == ["catches", "misses"]
    assert "The suite catches 2 of 2; the vendor's test catches 1." in ended.out


@pytest.mark.system
def test_selfcheck_itself_can_fail(cli, monkeypatch):
    faulty = SPECIMENS["pad-reflects"]
    monkeypatch.setitem(SPECIMENS, "harmless", replace(faulty, name="harmless", compute=None))
    monkeypatch.setitem(SPECIMENS, "mislabelled", replace(faulty, name="mislabelled", legal=True))
    ended = cli("selfcheck", "--specimens", "harmless,mislabelled")
    assert ended.code == 1
    assert [result.message[:18] for result in ended.run.records] == [
        "no check caught it",
        "a legal backend fa",
    ]


def entry_points(family):
    apis = CATALOGUE.apis_of(CATALOGUE.selected([family]))
    supported = (api for api in apis if not OPERATORS.reason_not_to_test(api))
    return [api for api in supported if OPERATORS[api].promise.support("950") == "yes"]


def pinned_mutants(api):
    """A mutant is made only if some input shows it, so a weak generator would lose it without a word."""
    made = [each.name for each in mutants_of(OPERATORS[api], SETUP)]
    lost = [each.name.partition("-")[2] for each in possible_faults(OPERATORS[api]) if each.name not in made]
    if CATALOGUE.record_of[api].family in MATH_FAMILIES:
        assert [kind for kind in lost if not is_named(api, HARMLESS.get(kind, ""))] == [], api
    return made


@pytest.mark.parametrize("family", [each for each in CATALOGUE.families if entry_points(each)])
def test_the_mutant_of_the_day_is_caught(cli, family):
    """Each day takes a math family's next entry point, and each round of those its next mutant."""
    turn, place = divmod(DAY if family in MATH_FAMILIES else FIRST_DAY, len(entry_points(family)))
    mutants = pinned_mutants(entry_points(family)[place])
    name = mutants[(turn + place) % len(mutants)]
    ended = cli("selfcheck", "--specimens", name, "--soc", "950", "--docs", "9.1")
    assert [result.verdict for result in ended.run.records] == ["pass"], name


@pytest.mark.system
@pytest.mark.parametrize("family", MATH_FAMILIES)
def test_every_entry_point_has_all_mutants_but_the_harmless_ones(family):
    assert all(len(pinned_mutants(api)) > 3 for api in entry_points(family))


@functools.cache
def surveyed(line):
    options = Options(command="selfcheck", soc=line, docs="9.1")
    return options, survey(options, "numpy")


def is_caught(specimen, apis, line):
    return examine._first_failure(specimen, examine._steps(apis, *surveyed(line), plan), *surveyed(line))


def line_with(api):
    lines = ("A2", "950", "INF", "A3", "TRN", "200I")
    return next(line for line in lines if CATALOGUE.newest_promise(api).support(line) == "yes")


@pytest.mark.system
@pytest.mark.parametrize("family", CATALOGUE.families)
def test_a_wrong_value_a_wrong_status_and_a_stray_write_fail_every_entry_point(family):
    """That is what it means for one to be covered."""
    missed = []
    for api in CATALOGUE.apis_of(CATALOGUE.selected([family])):
        line = line_with(api)
        mutants = mutants_of(registry(Target(line, "9.1"))[api], Setup(line=line, docs="9.1"))
        for mutant in mutants:
            missed += [] if is_caught(mutant, [api], line) else [mutant.name]
            if mutant.name.endswith("stray-write"):
                break
    assert missed == []


@pytest.mark.system
@pytest.mark.parametrize(
    "name", [each.name for each in network.SPECIMENS if each not in network.VARIANTS and not each.legal]
)
def test_each_typical_fault_of_a_network_family_is_caught(name):
    specimen = SPECIMENS[name]
    apis = specimen.operators.split()
    apis = apis if apis[0] in CATALOGUE.record_of else CATALOGUE.apis_of(apis)
    assert is_caught(specimen, apis, specimen.line or line_with(apis[0]))
