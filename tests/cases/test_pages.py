"""The reader of the vendor's pages, on a page of our own and on the vendor's archives."""

import csv
import hashlib
import json
import random
import re
import subprocess
import tarfile

import pytest
from support import CATALOGUE, MATH_FAMILIES, ROOT, SHARED, faults, long, quick

from cases.abi.call import Signature, is_named
from cases.abi.kinds import KINDS, kind_for
from cases.abi.products import DOCS, LINES, Target
from cases.abi.promise import NOT_IN_THE_FILE, NOT_IN_THIS_RELEASE
from cases.errors import UsageError
from cases.operators.registry import Registry
from cases.pages.changes import idle_errata
from cases.pages.clauses import clauses_of
from cases.pages.errata import errata, errata_for
from cases.pages.layout import Sentence
from cases.pages.meanings import facts_of, patterns
from cases.pages.origin import origin_of
from cases.pages.reading import read_pages
from cases.pages.releases import Pages, bundled
from cases.pages.schema import PagesFile

ARCHIVES = SHARED / "vendor-pages"
needs_archives = pytest.mark.skipif(not ARCHIVES.exists(), reason="the vendor's pages are not here")
OF_OPS_MATH = CATALOGUE.apis_of(CATALOGUE.selected(MATH_FAMILIES))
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
    assert "Atlas training yes to no" in shown
    assert "this folder has no page for: 384" in shown and "only a part of its release" in shown
    assert "are gone" not in shown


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
    assert not faults(cli("certify", *flags).run)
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
    promises = filter(None, map(bundled(docs).promise, OF_OPS_MATH))
    assert [each.signature.api for each in promises if each.unread] == []
    assert all(path.read_bytes().isascii() for path in (ROOT / "cases/pages/bundled").glob(f"{docs}*"))


def test_each_erratum_concerns_a_page_and_gives_a_reason():
    for erratum in errata():
        assert erratum.reason.endswith(".")
        named = [
            (docs, api) for docs in DOCS for api in bundled(docs).apis if is_named(api, erratum.operators)
        ]
        assert named and (erratum.sentences or not (erratum.drops or erratum.scope))


def bundled_text(docs="9.1"):
    return (ROOT / f"cases/pages/bundled/{docs}.json").read_text()


@pytest.mark.parametrize(
    ("release", "api", "reason"),
    [
        ("9.0.0", "aclnnExpm1", NOT_IN_THE_FILE),
        ("9.0.0", "aclnnXlog1py", NOT_IN_THIS_RELEASE),
        ("9.1.0", "aclnnXlog1py", NOT_IN_THE_FILE),
        ("9.2.0", "aclnnXlog1py", NOT_IN_THE_FILE),
        ("8.3.0", "aclnnXlog1py", NOT_IN_THE_FILE),
        ("file", "aclnnXlog1py", NOT_IN_THE_FILE),
    ],
)
def test_a_missing_page_is_no_proof_that_the_release_lacks_the_operator(release, api, reason):
    one_page = Pages(release, (ROOT / "tests/formats/2/pages.json").read_text())
    assert Registry(CATALOGUE, one_page, Target(docs=release)).reason_not_to_test(api) == reason
    assert (
        Registry(CATALOGUE, bundled("9.0"), Target()).reason_not_to_test("aclnnXlog1py")
        == NOT_IN_THIS_RELEASE
    )


@pytest.mark.parametrize(
    ("docs", "release"), [("9.1", "9.2.0"), ("9.1", "10.0.0"), ("9.1", "file"), ("8.5", "9.0.0")]
)
def test_the_same_pages_promise_the_same_under_any_release(docs, release):
    renamed = Pages(release, bundled_text(docs))
    for api in CATALOGUE.record_of.keys() & set(renamed.apis):
        assert renamed.promise(api).facts == bundled(docs).promise(api).facts


@pytest.mark.parametrize("change", [{"sentence": "00000000"}, {"products": "950"}])
def test_an_erratum_stops_when_its_sentence_or_its_lines_change(change):
    content = json.loads(bundled_text())
    next(
        fact for fact in content["entry_points"]["aclnnAcos"]["facts"] if fact["kind"] == "more-dtypes"
    ).update(change)
    changed = Pages("9.2.0", json.dumps(content))
    assert "bfloat16" in bundled("9.1").promise("aclnnAcos").on("A2").dtypes["input"]
    assert "bfloat16" not in changed.promise("aclnnAcos").on("A2").dtypes["input"]
    assert [each.partition(":")[0] for each in idle_errata(bundled("9.1"), changed)] == ["aclnnAcos"]


def test_an_erratum_fills_a_gap_until_the_page_does():
    content = json.loads(bundled_text())
    content["entry_points"]["aclnnRoll"]["facts"].append({"kind": "castable", "params": "x", "values": "out"})
    assert bundled("9.1").promise("aclnnRoll").on("A2").of_kind("same-dtype")
    assert not Pages("9.2.0", json.dumps(content)).promise("aclnnRoll").on("A2").of_kind("same-dtype")


@pytest.mark.parametrize("line", ["950", "A3", "A2", "INF"])
def test_polar_has_the_range_of_sin(line):
    polar, sin = (
        [fact.values[:2] for fact in bundled("9.1").promise(api).on(line).of_kind("accurate")]
        for api in ("aclnnPolar", "aclnnSin")
    )
    assert polar == sin == {"950": [], "INF": [("-65504", "65504")]}.get(line, [("-10000000", "10000000")])


def checkout(folder, version="9.0.0", page=PAGE):
    folder.mkdir()
    (folder / "aclnnSin.md").write_text(page, "utf-8")
    (folder / "version.cmake").write_text(
        "# Some Licence Version 2.0\n#[[\nset_package(old VERSION 1.0.0)\n]]\n"
        f'cmake_minimum_required(VERSION 3.16)\nset_cann_package(ops_math VERSION "{version}")\n'
    )
    return folder


def test_the_release_comes_from_the_best_evidence(tmp_path):
    assert origin_of(checkout(tmp_path / "copy-1.0.0")) == ("9.0.0", "version.cmake")
    folder = checkout(tmp_path / "ops-math-v9.1.0")
    assert origin_of(folder) == ("9.1.0", "the folder's name")
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for command in ("init", "commit --allow-empty -m pages", "tag v9.2.0.pre", "tag v9.2.0"):
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    assert origin_of(folder) == ("9.2.0", "the git tag")
    (tmp_path / "version.info").write_text("# Version=2.0\nruntime_version=8.0\nVersion=8.5.0-beta.1\n")
    assert origin_of(tmp_path) == ("8.5.0-beta.1", "version.info")


@pytest.mark.parametrize("version", ["9.0.0", "9.7.0"])
def test_a_version_file_that_may_lag_names_no_pages_file(cli, tmp_path, version):
    checkout(tmp_path / "ops-math", version)
    shown = cli("pages", "ops-math")
    assert shown.code == 0 and f"Release {version} (from version.cmake)" in shown.out
    assert cli("pages", "ops-math", "--out", "new.json").refused("--release")
    assert not (tmp_path / "new.json").exists()
    assert cli("pages", "ops-math", "--out", "new.json", "--release", version).code == 0


def entry_point(folder, page):
    (folder / "aclnnSin.md").write_text(page, "utf-8")
    return read_pages(folder).entry_points["aclnnSin"]


def test_an_empty_table_row_is_passed_over(tmp_path):
    assert entry_point(tmp_path, PAGE + "<table><tr>\n</tr></table>") == entry_point(tmp_path, PAGE)


def test_a_line_has_the_operator_if_one_of_its_cards_does(tmp_path):
    row = "| <term>Atlas 推理"
    page = PAGE.replace(row, f"| <term>Atlas 800I A2 推理产品</term> | × |\n{row}")
    assert entry_point(tmp_path, page).supported["A2"]


def test_a_page_without_an_output_writes_its_reference(tmp_path):
    page = PAGE.replace(
        "const aclTensor *self, aclTensor *out", "aclTensor *selfRef, const aclTensor *values"
    )
    page = page.replace("| out | 输出", "| values | 输入")
    assert entry_point(tmp_path, page).params == (("selfRef", "inout"), ("values", "in"))


@pytest.mark.parametrize("damage", ["\n<<<<<<< HEAD\n", "(", "int self, "])
def test_a_page_that_cannot_be_read_is_named(pages, tmp_path, damage):
    pages(PAGE)
    page = PAGE.replace("Sin", "Cos").replace("aclTensor *out", damage + "aclTensor *out")
    (tmp_path / "pages/aclnnCos.md").write_text(page, "utf-8")
    assert re.search(r"Pages that could not be read: 1\W+aclnnCos.md", pages(PAGE).out)


def test_control_characters_and_a_lost_input_are_no_crash(pages):
    assert pages(PAGE.replace("self或out", "self\0或out")).code == 0
    assert pages(PAGE.replace("Sin", "Signbit").replace("const aclTensor *self", "int self")).code == 0


def test_damaged_pages_are_read_or_refused(tmp_path):
    pieces = ["", "|", "\n", "<table><tr><td rowspan=0>", "<tr>", "88", "名", "，", "(", "\n## 约束说明\n"]
    stream, read = random.Random(1), 0
    for _ in range(150):
        start = stream.randrange(len(PAGE))
        end = start + stream.choice([0, 1, 30, len(PAGE)])
        (tmp_path / "aclnnSin.md").write_text(PAGE[:start] + stream.choice(pieces) + PAGE[end:], "utf-8")
        try:
            text = read_pages(tmp_path).text()
        except UsageError as error:
            assert "aclnnSin.md" in str(error)
        else:
            pages = Pages("file", text)
            read += all(
                pages.promise(api).on("A2") for api in PagesFile.model_validate_json(text).entry_points
            )
    assert read > 80


def unpacked(release, folder):
    with tarfile.open(ARCHIVES / f"v{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"v{release}"


@needs_archives
@pytest.mark.parametrize(
    "name",
    [
        name if name in ("9.1", "9.1-cv") else long(name)
        for name in sorted(path.stem for path in (ROOT / "cases/pages/bundled").glob("[0-9]*"))
    ],
)
def test_the_bundled_pages_are_what_the_reader_gives(tmp_path, name):
    release, _, library = name.partition("-")
    [path] = ARCHIVES.glob(f"ops-{library}-v{release}.0*" if library else f"v{release}.0.tar.xz")
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = (ROOT / f"cases/pages/bundled/{name}.json").read_text()
    assert read_pages(tmp_path).text().splitlines() == expected.splitlines()


@needs_archives
@pytest.mark.system
def test_the_layout_of_9_2_is_read(cli, tmp_path):
    assert cli("pages", unpacked("9.2.0-beta.1", tmp_path), "--out", "9.2.json").code == 0
    pages = Pages("9.2.0-beta.1", (tmp_path / "9.2.json").read_text())
    promises = list(filter(None, map(pages.promise, OF_OPS_MATH)))
    assert len(promises) > 280 and [each.signature.api for each in promises if each.unread] == []


@needs_archives
@pytest.mark.system
@pytest.mark.parametrize("name", [long(path.name) for path in sorted(ARCHIVES.glob("ops-*.tar.xz"))])
def test_the_pages_of_the_other_libraries_are_read(cli, tmp_path, name):
    with tarfile.open(ARCHIVES / name) as archive:
        archive.extractall(tmp_path / "pages", filter="data")
    assert cli("pages", "pages", "--out", "other.json").code == 0
    assert len(PagesFile.model_validate_json((tmp_path / "other.json").read_text()).entry_points) > 40


@needs_archives
def test_the_records_agree_with_the_census():
    with (ARCHIVES / "census.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if not row["family"].startswith("other")]
    assert {row["api"]: row["family"] for row in rows} == {
        api: CATALOGUE.record_of[api].family for api in OF_OPS_MATH
    }


CENSUS_KINDS = {
    "tensor_in": "in", "tensor_out": "out", "tensor_inout": "inout", "tensor_list": "list",
    "tensor_list_in": "list", "tensor_list_out": "list_out", "tensor_list_inout": "list_inout",
    "int_array": "ints", "bool_array": "bools", "float_array": "floats", "scalar_list": "scalars",
    "int64": "int",
}  # fmt: skip
UNLIKE_THE_CENSUS = {
    "aclnnMlaPrologV3WeightNz": "The census follows the header; the page has other names and another order.",
    "aclnnMoeDistributeBufferReset": "The census follows the header; the page gives int32_t for int64_t.",
    "aclnnGroupedMatmulFinalizeRoutingV2": "The page holds the marks of a merge conflict.",
    "aclnnGroupedMatmulFinalizeRoutingV3": "The page holds the marks of a merge conflict.",
}


def census():
    """Each row with its promise. ops-transformer is bundled for 8.5 only."""
    for name in ("census.csv", "census-network.csv"):
        with (ARCHIVES / name).open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                docs = "8.5" if row.get("library") == "ops-transformer" else "9.1"
                if "no-page" not in row.get("needs", ""):
                    yield row, bundled(docs).promise(row["api"])


@needs_archives
def test_signatures_and_product_lines_agree_with_the_census():
    differing = set()
    for row, promise in {row["api"]: (row, promise) for row, promise in census()}.values():
        params = [each.split(":") for each in row["params"].split()]
        expected = tuple((name, CENSUS_KINDS.get(kind, kind)) for name, kind in params)
        # An erratum may turn the output of a generator into one that is read too.
        is_turned = any(each.directions for each in errata_for(row["api"], "9.1"))
        if promise is None or (promise.signature.params != expected and not is_turned):
            differing.add(row["api"])
        else:
            assert {line for line in LINES if promise.support(line) == "yes"} == set(row["lines"].split())
    assert differing == UNLIKE_THE_CENSUS.keys()


@needs_archives
@pytest.mark.parametrize("library", ["ops-cv", long("ops-nn")])
def test_the_first_list_of_dtypes_is_that_of_the_table(tmp_path, library):
    """The census has no dtypes, so a plain search of each page stands in for it."""
    with tarfile.open(ARCHIVES / f"{library}-v9.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    [root], compared = tmp_path.iterdir(), 0
    spellings = {"float": "float32", "double": "float64", "bf16": "bfloat16"}
    for row, promise in census():
        if row.get("library") != library or not promise.signature.inputs:
            continue
        section = (root / promise.page).read_text("utf-8").partition(f"# {row['api']}GetWorkspaceSize")[2]
        name = promise.signature.input
        cells = re.search(rf"(?s)<td[^>]*>{name}(?:[(（][^<]*)?</td>(.*?)</tr>", section)
        listed = cells and re.search(r">((?:(?:U?INT\d+|B?FLOAT\d*|BF16|DOUBLE|BOOL)、?)+)</td>", cells[1])
        if listed:
            first = next(fact for fact in promise.facts if fact.kind == "dtypes" and not fact.products
                         and name in fact.params)  # fmt: skip
            assert set(first.values) == {spellings.get(each, each) for each in listed[1].lower().split("、")}
            compared += 1
    assert compared > 30


def test_each_c_type_gives_its_kind():
    assert [kind_for(kind.c_type, kind.reads, kind.writes) for kind in KINDS.values()] == list(KINDS)
    assert [kind_for(each) for each in ("const aclintArray *", "aclScalar", "int", "float *")] == [
        "ints", "scalar", "int32", "other",
    ]  # fmt: skip


FOO = Signature("aclnnFoo", (("x", "in"), ("y", "in"), ("axes", "ints"), ("z", "out")))


@pytest.mark.parametrize("table", ["errors", "promises", "sentences"])
def test_each_pattern_reads_its_example(table):
    for _, meanings, example in patterns(table):
        skeleton = ",".join(clause.skeleton for clause in clauses_of(example, FOO))
        assert next(each for pattern, _, each in patterns(table) if pattern.fullmatch(skeleton)) == example
        sentence = Sentence(example, 1, "constraint", ("z",))
        if table == "errors":
            sentence = Sentence(example, 1, "error", status=161002)
        kinds = [fact.kind for fact in facts_of(sentence, FOO)]
        assert "unread" not in kinds and len(kinds) == len(meanings), example


@pytest.mark.parametrize(
    ("sentence", "params", "topic"),
    [
        (Sentence("y的末轴比x的首轴短", 1, "error", status=561002), ("y", "x"), "shape"),
        (Sentence("xRef的类型太窄，或shape太小", 1, "error", status=161002), ("x",), "dtype"),
        (Sentence("x和z的类型不同，且yOptional是奇数", 1, "error", status=161002), ("x", "z", "y"), "dtype"),
        (Sentence("必须是偶数", 1, "parameter", ("axes",)), ("axes",), "value"),
        (Sentence("y须用NZ格式存放", 1, "constraint"), ("y",), "format"),
        (Sentence("x不支持INT8", 1, "constraint", context="axes很长时：\n"), ("axes", "x"), "dtype"),
    ],
)
def test_an_unread_sentence_names_its_parameters_and_its_topic(sentence, params, topic):
    [fact] = facts_of(sentence, FOO)
    assert (fact.kind, fact.params, fact.values, fact.status) == ("unread", params, (topic,), sentence.status)


def test_prose_that_asks_for_nothing_is_dropped():
    assert facts_of(Sentence("上一层送来的数", 1, "parameter", ("x",)), FOO) == []
    assert facts_of(Sentence("这个算子常用于图像", 1, "constraint"), FOO) == []


def test_a_page_without_an_input_has_facts():
    promise = bundled("9.1").promise("aclnnEye").on("A2")
    assert "float32" in promise.dtypes["out"] and promise.of_kind("null")


@pytest.mark.parametrize("docs", ["8.5", "9.0", "9.1"])
def test_network_pages_leave_only_shapes_and_attributes_unread(docs):
    required = {
        "Softmax": "self out",
        "LayerNorm": "input normalizedShape out",
        "Matmul": "self mat2 out",
        "SiluBackward": "gradOutput self gradInput",
        "Convolution": "input weight stride padding dilation output",
        "Scatter": "self index src out",
        "InplaceScatter": "selfRef index src",
    }
    for name, pointers in required.items():
        promise = bundled(docs).promise(f"aclnn{name}")
        attributes = promise.signature.kinds.keys() - promise.signature.tensors
        assert all(fact.values == ("shape",) or attributes & {*fact.params} for fact in promise.unread)
        assert [fact.params for fact in promise.on("A2").of_kind("null")] == [tuple(pointers.split())]
        assert set(promise.on("A2").dtypes) == set(promise.signature.typed)


def test_network_promises_follow_the_product_line():
    matmul, convolution, scatter = (
        bundled("9.1").promise(f"aclnn{name}") for name in ("Matmul", "Convolution", "Scatter")
    )
    assert [line for line in ("950", "A2", "INF") if matmul.on(line).of_kind("deterministic")] == [
        "950",
        "INF",
    ]
    assert [line for line in ("950", "A2") if scatter.on(line).of_kind("deterministic")] == ["A2"]
    assert [fact.params for fact in matmul.on("A2").of_kind("no-views")] == [("out",)]
    assert matmul.on("A2").of_kind("no-mix") and not matmul.on("950").of_kind("no-mix")
    assert convolution.on("INF").dtypes["weight"] == ("float32", "float16")
    assert convolution.on("950").dtypes["weight"] == ("float32", "float16", "bfloat16", "hifloat8")
    assert convolution.on("A2").formats("input") == ("NCL", "NCHW", "NCDHW")


def test_no_release_is_said_to_lack_a_library_whose_pages_are_not_bundled():
    api = "aclnnFlashAttentionScore"
    assert bundled("8.5").promise(api).facts == bundled("9.1").promise(api).facts
    assert not bundled("9.1").release_lacks(api)


def test_several_checkouts_make_one_file_of_one_release(tmp_path):
    folders = [
        checkout(tmp_path / "ops-math-v9.7.0"),
        checkout(tmp_path / "ops-nn-v9.7.0", page=PAGE.replace("Sin", "Relu")),
    ]
    file = read_pages(tmp_path)
    assert (file.release, list(file.entry_points)) == ("9.7.0", ["aclnnRelu", "aclnnSin"])
    assert read_pages(*folders).text() == file.text()
    checkout(tmp_path / "ops-cv-v9.8.0")
    with pytest.raises(UsageError, match=r"releases 9\.8\.0 and 9\.7\.0"):
        read_pages(tmp_path)
