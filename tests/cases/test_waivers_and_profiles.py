import functools
from pathlib import Path

import pytest
from support import CATALOGUE, faults, quick, registry, specimen

from cases.errors import UsageError
from cases.policy import reading
from cases.policy.waivers import PLACEHOLDER, InForce, Seen, Waiver
from conformance.run.scope import entry_point

load_profile = functools.partial(reading.load_profile, catalogue=CATALOGUE)
load_waivers = functools.partial(reading.load_waivers, catalogue=CATALOGUE)


def written(text, name="file.toml"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


@pytest.mark.system
def test_a_findings_own_entry_waives_it_until_it_gets_worse(cli):
    def run(name, *flags):
        return cli("accuracy", "--backend", specimen(name), *quick(), *flags)

    [finding] = run("expm1-dropped-term").run.finding_records
    waivers = written(finding.waiver.replace("say why this is acceptable", "ticket 4711"))
    waived = run("expm1-dropped-term", "--waivers", waivers)
    assert waived.code == 0 and waived.run.info.counts["waived"] > 0 and not waived.run.finding_records
    assert "ticket 4711" in (waived.folder / "report.html").read_text()
    worse = run("naive-expm1", "--waivers", waivers)
    assert (worse.code, faults(worse.run)) == (1, {("value", "inaccurate")})
    mended = cli("accuracy", *quick(), "--waivers", waivers)
    assert (mended.code, mended.run.info.stale_waivers) == (0, [0]) and "stale" in mended.out
    assert cli("accuracy", *quick("log1p"), "--waivers", waivers).run.info.stale_waivers == []


def test_each_dtype_gets_its_own_range_and_its_own_ceiling(cli):
    flags = ["accuracy", "--backend", specimen("naive-log1p"), *quick("log1p", "float32,float64")]
    suggested = "\n".join(finding.waiver for finding in cli(*flags).run.finding_records)
    entries = written(suggested.replace(PLACEHOLDER, "ticket 4711"))
    narrow, wide = (
        next(each for each in load_waivers(entries) if each.dtype == [dtype] and each.max_ulp)
        for dtype in ("float32", "float64")
    )
    assert narrow.range != wide.range and narrow.max_ulp < wide.max_ulp
    zeros = [each for each in load_waivers(entries) if not each.max_ulp]
    assert [(each.dtype, each.range) for each in zeros] == [
        (["float32"], "0:1.2e-38"),
        (["float64"], "0:2.3e-308"),
    ]
    assert all("inaccurate" not in each.cause for each in zeros)
    assert cli(*flags, "--waivers", entries).code == 0


def test_a_waived_run_is_no_certificate(cli):
    waivers = written("[[waiver]]\napi = 'aclnn*Expm1'\nkind = 'status'\nreason = 'known'")
    run = cli("certify", "--backend", specimen("null-is-invalid"), *quick(), "--waivers", waivers).run
    assert run.verdict == "passed" and "some failures were waived" in run.info.why[1]


@pytest.mark.parametrize(
    ("keys", "matches"),
    [
        ({}, True),
        ({"api": "aclnnInplaceExpm1"}, False),
        ({"dtype": "fp32"}, True),
        ({"dtype": ["float16", "float64"]}, False),
        ({"kind": "value"}, True),
        ({"kind": "crash"}, False),
        ({"soc": "Atlas A2"}, True),
        ({"soc": "Ascend910B*"}, True),
        ({"soc": "Ascend910B4"}, False),
        ({"soc": "A3"}, False),
        ({"cann": "8.5"}, True),
        ({"cann": "8.*"}, True),
        ({"cann": "8.5.1"}, False),
        ({"checks": "status/*"}, False),
        ({"max_ulp": 10}, True),
        ({"max_ulp": 9.9}, False),
    ],
)
def test_each_key_narrows_a_waiver(keys, matches):
    waiver = Waiver(**{"api": "aclnnExpm1", "reason": "known", **keys})
    covers = 0 in InForce([(0, waiver)]).covering(Seen("aclnnExpm1", "float32", "value", ulp=10))
    assert (waiver.applies_to("Ascend910B3", "A2", "8.5.10") and covers) == matches


def test_a_ceiling_never_covers_a_wrong_nan():
    waivers = InForce([(0, Waiver(api="*", reason="known", max_ulp=1e9))])
    assert not list(waivers.covering(Seen("aclnnExp2", "float32", "value")))


def test_of_many_waivers_those_that_cover_come_in_the_order_of_the_file():
    keys = [
        {"range": "1:2"},
        {"api": "aclnnExp?", "range": "0:4", "max_ulp": 5},
        {"checks": "value/[a]"},
        {"checks": ["other", "value/[[]a]"]},
        {"other_ranges": {"other": "0:1"}},
        {"cause": "*"},
        {},
    ]
    waivers = InForce(
        (2 * k, Waiver(**{"api": "aclnnExp2", "reason": "known", **each})) for k, each in enumerate(keys)
    )
    seen = Seen("aclnnExp2", "float32", "value", "inaccurate", 5, (1, 3), check="value/[a]")
    assert list(waivers.covering(seen)) == [2, 6, 12]
    assert list(waivers.covering(seen._replace(span=None, other_spans={"other": (0, 1)}))) == [6, 8, 12]
    assert waivers.concerning("aclnnExpX", "float16") == [2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[waiver]]\napi = '*'", "waiver 1: reason: Field required"),
        ("[[waiver]]\napi = '*'\nreason = ' '", "waiver 1: reason"),
        ("[[waiver]]\napi = 'expm1'\nreason = 'r'", "write aclnnExpm1"),
        ("[[waiver]]\napi = '*'\nreason = 'r'\nmaxulp = 5", "maxulp: unknown key"),
        ("[[waiver]]\napi = '*'\nreason = 'r'\nmax_ulp = nan", "max_ulp"),
        ("[[waiver]]\napi = '*'\nreason = 'r'\ncann = 8.10", "cann: put the release in quotes"),
        ("[[waiver]]\napi = '*'\nreason = 'r'\ndtype = []", "dtype is an empty list"),
        ("[[waiver]]\napi = '*'\nreason = 'r'\nsoc = 'A9'", "waiver 1: unknown SoC"),
        ("[[waivers]]\napi = '*'", "found 'waivers'"),
        ("[[waiver]]\napi = \n", "not valid TOML.*line 2"),
        ("[[waiver]]\nreason = '已知'".encode("gbk"), "line 2: not UTF-8"),
        pytest.param("#" * 2**21, "past the limit of 1 MiB", id="huge"),
    ],
)
def test_a_bad_waiver_file_names_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        load_waivers(written(text))


def test_files_saved_on_windows_read_the_same():
    [waiver] = load_waivers(written("\ufeff[[waiver]]\r\napi = 'aclnnExp2'\r\nreason = '已知问题'\r\n"))
    assert waiver.reason == "已知问题"
    assert load_profile(str(written("\ufeff[ulp]\r\nFP32 = 3\r\n"))).limit("exp2", "float32") == 3


def test_a_profile_overrides_its_base_by_dtype_and_then_by_operator():
    profile = load_profile(
        str(written("base = 'opencl'\n[ulp]\nfloat32 = 1\n[operators.exp2]\nfloat32 = 70"))
    )
    asked = [("expm1", "float32"), ("log1p", "float32"), ("exp2", "float32"), ("log1p", "float64")]
    assert [profile.limit(*each) for each in asked] == [1, 1, 70, 2]
    looser = [entry_point(registry(), "aclnnExp2", each).looser for each in (profile, load_profile("opencl"))]
    assert looser == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[ulp]\nfloat32 = 0.4", "ulp.float32: .* 0.5"),
        ("[ulp]\nfloat32 = inf", "ulp.float32"),
        ("[ulp]\nfloat32 = true", "ulp.float32"),
        ("[ulp]\nint8 = 1", "limits are for"),
        ("[ulps]\nfloat32 = 1", "ulps: unknown key"),
        ("[operators.prod]\nfloat32 = 1", "no ULP limit to set"),
        ("base = 'vendor'", "base must be"),
    ],
)
def test_a_bad_profile_names_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        load_profile(str(written(text)))
