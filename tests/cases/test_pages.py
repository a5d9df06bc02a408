"""The reader of the vendor's pages, on a page of our own and on the vendor's archives."""

import csv
import hashlib
import re
import tarfile

import pytest
from support import CATALOGUE, ROOT, SHARED, faults, long, quick

from cases.pages.errata import errata
from cases.pages.reading import read_pages
from cases.pages.releases import Pages, bundled

ARCHIVES = SHARED / "vendor-pages"
needs_archives = pytest.mark.skipif(not ARCHIVES.exists(), reason="the vendor's pages are not here")
PAGE = """# aclnnSin

## 产品支持情况

| 产品 | 是否支持 |
|---|---|
| <term>Atlas A2 训练系列产品</term> | √ |
| <term>Atlas 推理系列产品</term> | √ |
| <term>Atlas 训练系列产品</term> | × |

## 函数原型

```Cpp
aclnnStatus aclnnSinGetWorkspaceSize(
  const aclTensor *self, aclTensor *out, uint64_t *workspaceSize, aclOpExecutor **executor)
```

## aclnnSinGetWorkspaceSize

- **参数说明：**

  | 参数名 | 输入/输出 | 数据类型 | 数据格式 | 维度(shape) |
  |---|---|---|---|---|
  | self | 输入 | FLOAT、BFLOAT16 | ND | 0-8 |
  | out | 输出 | FLOAT、BFLOAT16 | ND | 0-8 |

  - <term>Atlas 推理系列产品</term>：不支持BFLOAT16。

- **返回值：**

  | 返回码 | 错误码 | 描述 |
  |---|---|---|
  | ACLNN_ERR_PARAM_NULLPTR | 161001 | self或out是空指针。 |
  | ACLNN_ERR_PARAM_INVALID | 161002 | self或out的数据类型不在支持的范围内。 |
  | ACLNN_ERR_PARAM_INVALID | 161002 | self和out的shape不一致。 |
"""
STRANGE = "  | ACLNN_ERR_PARAM_INVALID | 161002 | 调用当天是星期二。 |\n"


@pytest.fixture
def pages(cli, tmp_path):
    def read(text, release="9.7.0"):
        (tmp_path / "pages").mkdir(exist_ok=True)
        (tmp_path / "pages/aclnnSin.md").write_text(text, "utf-8", newline="")
        return cli("pages", "pages", "--release", release, "--out", "pages.json")

    return read


@pytest.mark.parametrize("text", [PAGE, "\ufeff" + PAGE.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_a_page_gives_the_signature_lines_dtypes_and_rules(pages, tmp_path, text):
    assert pages(text).code == 0
    written = (tmp_path / "pages.json").read_text()
    promise = Pages("9.7.0", written).promise("aclnnSin")
    assert promise.signature.params == (("self", "in"), ("out", "out")) and not promise.unread
    assert [promise.support(line) for line in ("A2", "TRN", "950")] == ["yes", "no", "silent"]
    dtypes = [set(promise.on(line).dtypes["self"]) for line in ("A2", "INF")]
    assert dtypes == [{"float32", "bfloat16"}, {"float32"}]
    assert {("null", 161001), ("dtype", 161002), ("same-shape", 161002)} <= {
        (fact.kind, fact.status) for fact in promise.facts
    }
    assert written.isascii()


def test_changes_against_the_newest_bundled_release_are_shown(pages):
    shown = pages(PAGE).out
    assert re.search(r"aclnnSin: self on A2 INF: .*-float16", shown)
    assert "Atlas training yes to no" in shown and "Entry points that are gone" in shown


def test_a_sentence_that_is_not_understood_is_listed_everywhere(cli, pages):
    line = f"line {len((PAGE + STRANGE).splitlines())} of aclnnSin.md"
    assert line in pages(PAGE + STRANGE).out
    matrix = cli("matrix", "--docs", "pages.json", "--op", "sin").out
    assert "1 sentence could not be read" in matrix and line in matrix
    run = cli("certify", "--docs", "pages.json", *quick("sin")).run
    assert any(line in gap for gap in run.info.not_covered)


def test_a_product_that_the_suite_does_not_know_is_named(pages):
    row = re.search(r"^\|.*Atlas.*\n", PAGE, re.MULTILINE)[0]
    shown = pages(PAGE.replace(row, f"| <term>Ascend 960</term> | √ |\n{row}")).out
    assert "does not know" in shown and "Ascend 960" in shown


def test_a_run_is_held_to_the_file(cli, pages, make_home):
    pages(PAGE)
    flags = ["--docs", "pages.json", *quick("sin", "float16")]
    assert cli("certify", *flags).code == 0
    accepting = cli("certify", "--backend", f"aclnn:home={make_home(version='9.7.0')}", *flags).run
    assert {kind for kind, _ in faults(accepting)} == {"status"}


@pytest.mark.system
def test_a_pages_file_certifies_a_release_that_the_tool_does_not_know(cli, make_home, tmp_path):
    text = (ROOT / "cases/pages/bundled/9.1.json").read_text()
    (tmp_path / "new.json").write_text(re.sub(r'"release":"[^"]*"', '"release":"9.7.0"', text))
    backend = f"aclnn:home={make_home(version='9.7.0', soc='Ascend950PR_9579')}"
    run = cli("certify", "--backend", backend, "--docs", "new.json", "--op", "scan").run
    assert run.verdict == "certified", run.info.why
    assert "the family scan" in run.info.why[1]
    assert hashlib.sha256((tmp_path / "new.json").read_bytes()).hexdigest() in run.info.why[1]


def test_bad_folders_and_files_are_refused_and_nothing_is_overwritten(cli, pages, tmp_path):
    assert pages("# A page about something else").refused("no page of an aclnn entry point")
    (tmp_path / "pages.json").write_text("[1]")
    assert pages(PAGE).refused("is no pages file") and (tmp_path / "pages.json").read_text() == "[1]"
    assert cli("certify", "--docs", "pages.json").refused("was not written by")
    assert cli("certify", "--docs", "pages").refused("make one with")


@pytest.mark.parametrize("docs", ["seed", "8.5", "9.0", "9.1"])
def test_the_bundled_pages_hold_no_prose_and_leave_nothing_unread(docs):
    promises = filter(None, map(bundled(docs).promise, CATALOGUE.record_of))
    assert [each.signature.api for each in promises if each.unread] == []
    assert (ROOT / f"cases/pages/bundled/{docs}.json").read_text("utf-8").isascii()


def test_each_erratum_concerns_a_page_and_gives_a_reason():
    for erratum in errata():
        assert erratum.reason.endswith(".")
        assert any(
            erratum.concerns(api, docs)
            for docs in ("seed", "8.5", "9.0", "9.1")
            for api in bundled(docs).apis
        )


def unpacked(release, folder):
    with tarfile.open(ARCHIVES / f"v{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"v{release}"


@needs_archives
@pytest.mark.parametrize("release", [long("8.5.0"), long("9.0.0"), "9.1.0"])
def test_the_bundled_pages_are_what_the_reader_gives(tmp_path, release):
    text = read_pages(unpacked(release, tmp_path)).text()
    assert text.splitlines() == (ROOT / f"cases/pages/bundled/{release[:3]}.json").read_text().splitlines()


@needs_archives
@pytest.mark.system
def test_the_layout_of_9_2_is_read(cli, tmp_path):
    assert cli("pages", unpacked("9.2.0-beta.1", tmp_path), "--out", "9.2.json").code == 0
    pages = Pages("9.2.0-beta.1", (tmp_path / "9.2.json").read_text())
    promises = list(filter(None, map(pages.promise, CATALOGUE.record_of)))
    assert len(promises) > 280 and [each.signature.api for each in promises if each.unread] == []


@needs_archives
def test_the_records_and_signatures_agree_with_the_census():
    with (ARCHIVES / "census.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if not row["family"].startswith("other")]
    assert {row["api"]: row["family"] for row in rows} == {
        api: record.family for api, record in CATALOGUE.record_of.items()
    }
    for row in rows:
        names = [each.partition(":")[0] for each in row["params"].split()]
        assert list(CATALOGUE.signature(row["api"]).kinds) == names
