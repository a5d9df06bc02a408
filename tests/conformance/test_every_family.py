"""Every record, from end to end."""

import tarfile
from collections import Counter, defaultdict

import pytest
from support import CATALOGUE, SHARED, long, operator_for, registry, slow

from cases.abi.dtypes import DTYPES
from cases.abi.products import Target
from cases.checks.listing import checks_of
from cases.checks.tiny import MOST_CALLS, MOST_ELEMENTS
from cases.inputs.randomness import Stream
from conformance.backends.numpy.kernels import KERNELS
from conformance.backends.torch.forms import FORMS

KINDS = {"status", "value", "layout", "memory", "determinism", "cache"}
ATK = SHARED / "vendor-cases/ops-math-atk.tar.xz"
by_family = pytest.mark.parametrize("family", CATALOGUE.families)


def supported(family, line):
    operators, apis = registry(Target(line, "9.1")), CATALOGUE.apis_of(CATALOGUE.selected([family]))
    return [operators[api] for api in apis if not operators.reason_not_to_test(api)]


NOT_IN_TORCH = {
    "NonMaxSuppression",
    "RoiPoolingWithArgMax",
    "RoiPoolingGradWithArgMax",
    "ThreeInterpolateBackward",
}


def assert_nothing_bars_a_certificate(run):
    """As a promised result without a reference would."""
    skipped = [each.id for each in run.records if each.skipped or each.verdict == "skipped"]
    assert [id for id in skipped if not id.endswith("/status/support")] == []


def test_every_entry_point_has_a_numpy_and_a_torch_form():
    names = {api.removeprefix("aclnn") for api in CATALOGUE.record_of}
    assert names - set(FORMS) == NOT_IN_TORCH
    assert {name for name in names if not {name, name.removeprefix("Inplace")} & set(KERNELS)} == set()


@pytest.mark.system
@pytest.mark.parametrize("line", ["950", "INF", "200I", *map(slow, ("A3", "A2", "TRN"))])
def test_every_supported_entry_point_gets_every_kind_of_check(line):
    operators = supported("all", line)
    assert len(operators) >= 30
    assert [each.api for each in operators if {c.kind for c in checks_of(each, "smoke")} != KINDS] == []


@pytest.mark.parametrize(
    "api", ["aclnnInplaceAdd", long("aclnnSin"), long("aclnnCumsum"), long("aclnnFlatten")]
)
def test_every_dtype_gets_a_size_that_wraps_a_counter_and_every_width_a_long_axis_at_each_rank(api):
    operator, largest, long_ranks = operator_for(api, docs="9.1"), Counter(), defaultdict(set)
    for check in checks_of(operator, "standard"):
        for call in check.calls(Stream(check.id)) if check.name in ("brief", "tiles", "long-axes") else ():
            largest[call.input.dtype] = max(largest[call.input.dtype], call.input.size)
            if max(call.input.shape, default=0) > 2**16:
                long_ranks[call.input.storage.itemsize].add(len(call.input.shape))
    for dtype, *_ in operator.natural_typings:
        assert largest[dtype] > 48 * 255 * 256 // max(DTYPES[dtype].size, 2), dtype
        assert long_ranks[DTYPES[dtype].size] == set(operator.ranks) - {0}, dtype


@pytest.mark.system
@by_family
def test_the_numpy_backend_passes_the_tiny_level_which_stays_tiny(cli, family):
    ended = cli("certify", "--op", family, "--level", "tiny", "--soc", "A3", "--docs", "9.1")
    assert ended.code == 0, ended
    assert_nothing_bars_a_certificate(ended.run)
    for operator in supported(family, "A3"):
        results = ended.run.by_api[operator.api]
        assert sum(each.judged for each in results) > 10
        # Each dtype also gets one long tensor, and each but the first one call for its memory.
        long = [each for each in results if each.id.endswith("/tiny-long")]
        short = [each for each in results if not each.id.endswith("/tiny-long")]
        assert long and all(each.calls <= 1 for each in long)
        assert sum(each.calls for each in short) <= MOST_CALLS + len(operator.natural_typings) - 1
        assert all(each.elements <= each.calls * MOST_ELEMENTS for each in short)


@pytest.mark.system
@pytest.mark.parametrize("line", ["950", *map(slow, ("A2", "INF"))])
def test_every_operators_own_status_cases_can_be_built(line):
    """The tiny level runs on one line, and stops at the first few."""
    for operator in supported("all", line):
        assert all(make().api == operator.api for make in operator.inputs.edge_calls().values())


@pytest.mark.full
@by_family
@pytest.mark.parametrize("line", ["A2", "950", "INF"])
def test_the_numpy_backend_passes_the_standard_level(cli, family, line):
    ended = cli("certify", "--op", family, "--soc", line, "--docs", "9.1")
    assert ended.code == 0, ended
    assert_nothing_bars_a_certificate(ended.run)


@pytest.mark.full
@by_family
def test_every_mutant_and_specimen_is_caught(cli, family):
    ended = cli("selfcheck", "--op", family, "--soc", "950", "--docs", "9.1")
    assert ended.code == 0, ended


@pytest.mark.full
@pytest.mark.skipif(not ATK.exists(), reason="the vendor's case files are not here")
def test_the_vendors_case_files_give_no_false_failure(cli, tmp_path):
    with tarfile.open(ATK) as archive:
        archive.extractall(tmp_path, filter="data")
    files = [
        path for path in tmp_path.rglob("*.json") if path.stem.removeprefix("atk_") in CATALOGUE.record_of
    ]
    ended = cli("certify", "--docs", "9.1", *(f"--cases={path}" for path in files))
    assert len(files) > 50 and ended.code == 0, ended
