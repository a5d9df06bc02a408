"""--lang zh: every message has a translation, and nothing else changes."""
# ruff: noqa: RUF001

import ast
import html
import json
import pickle
import re
from xml.etree import ElementTree

import extraction
import pytest
from extraction import ENGLISH
from support import ROOT, finding_files, one_case, quick, specimen

from cases.messages import FIELD, Name, join, join_names, labelled, msg, phrase, plural
from cases.user_files import as_json, from_json
from conformance.judging.judgement import Fault
from reports.language import translate
from reports.schema.hiding import without_secrets
from reports.schema.records import Options, Result
from reports.store.loading import load_run

CATALOG = extraction.read_catalog()
REASON = "not supported; no check failed"  # a user's words, which are also messages of ours


def listing(heading, lines):
    if lines:
        pytest.fail("\n".join([heading, *map(str, lines)]), pytrace=False)


def test_no_sentence_is_an_f_string():
    found = [
        f"{path}:{node.lineno}: {extraction.template_of(node)}"
        for path, tree in extraction.sources().items()
        for node in extraction.f_strings_in(path, tree)
    ]
    listing("Write these with msg(), or list them in NOT_MESSAGES of tests/extraction.py:", found)


def test_the_catalog_has_no_missing_and_no_stale_entry():
    wanted, present = (
        {(each.id, each.context) for each in it} for it in (extraction.extracted(CATALOG), CATALOG)
    )
    listing("Run `make messages`, since these are missing or stale:", wanted ^ present)
    listing("Translate these in reports/language/zh.po:", extraction.untranslated(CATALOG))
    assert [path for path in extraction.NOT_SEARCHED if not (ROOT / path).exists()] == []


def test_each_translation_has_the_fields_of_its_id_once():
    def is_right(entry):
        id, text = (each[0] if entry.pluralizable else each for each in (entry.id, entry.string))
        fields = sorted(FIELD.findall(id))
        return sorted(FIELD.findall(text)) == fields and len(dict(fields)) == len(fields)

    assert [entry.id for entry in CATALOG if entry.id and not is_right(entry)] == []


def test_new_sentences_are_found():
    tree = ast.parse('''
def reasons(count):
    """A docstring is no message."""
    if count < 0:
        raise UsageError("an error stays English")
    return ["a fixed one", plural("{n} moon(s)", count), f"only {count} moons", Table.of(["colour"], [])]
''')
    path = "reports/content/new.py"
    assert {id for id, _ in extraction.ids_in(path, tree)} == {"a fixed one", "{n} moon(s)", "colour"}
    assert [extraction.template_of(node) for node in extraction.f_strings_in(path, tree)] == ["only {} moons"]


@pytest.mark.parametrize(("count", "english"), [(1, "1 call"), (0, "0 calls"), (1200, "1,200 calls")])
def test_a_plural(count, english):
    message = plural("{n} call(s)", count)
    assert (message, translate(message, "zh")) == (english, f"{count:,} 次调用")


@pytest.mark.parametrize("name", ["all", "any", "range", "new", "pass", "none", "no check failed"])
def test_a_name_that_is_also_a_message_stays(name):
    assert translate(labelled(join_names([name, "exp"]), "not selected"), "zh") == f"{name}、exp：未选择"
    assert translate(msg("New run: {path}", path=name), "zh") == f"新的运行：{name}"
    assert translate(join([Name(name), "fail"]), "zh") == f"{name}；不通过"
    assert translate(Name(name), "zh") == name


def wrong_status(said):
    reason = join(["dim is out of range", "mode is not 0, 1 or 2"])
    expected = msg("status {statuses}, since {reason}", statuses=join_names([1, 2], " or "), reason=reason)
    actual = msg("{text} ({aside})", text=msg("status {status}", status=0), aside=said)
    fault = Fault("status", "", expected, actual, remark="The same call was right when sent again")
    return fault.describe("aclnnAdd(self=NULL)")


def result_with(message):
    return Result(
        id="a/status/b", api="a", kind="status", verdict="fail", message=message, skipped={message: 1}
    )


@pytest.mark.parametrize(
    "said", ["dim is out of range", "{text} {n} call(s) {0.__class__} %s {", "a; b, in c"]
)
def test_a_message_keeps_its_layers_and_its_quotation_wherever_it_goes(said):
    message = wrong_status(said)
    assert message == (
        "aclnnAdd(self=NULL): expected status 1 or 2, since dim is out of range; mode is not 0, 1 or 2; "
        f"got status 0 ({said}). The same call was right when sent again"
    )
    result = from_json(Result, as_json(result_with(message), exclude_defaults=True))
    for each in (message, pickle.loads(pickle.dumps(message)), result.message, *result.skipped):
        assert translate(each, "zh") == (
            "aclnnAdd(self=NULL)：预期：返回码 1 或 2，因为 dim 超出范围；mode 不是 0、1 或 2；"
            f"实际：返回码 0（{said}）。再次执行同一调用时结果正确"
        )


@pytest.mark.parametrize("text", ["", "{n} call", "status {status}"])
def test_text_that_looks_like_an_id_stays(text):
    assert translate(text, "zh") == translate(phrase(text), "zh") == text


@pytest.mark.parametrize(
    "stored",
    [
        ["{a.__class__}", {"a": "x"}],
        ["{a}{a}", {"a": "x"}],
        ["{a:>999999999999}", {"a": "x"}],
        ["status {status}", {"status": "another"}],
        ["status {status}", {"status": None}],
        json.loads('["; ",[' * 100 + '"x"' + "]]" * 100),
        7,
    ],
)
def test_a_stored_message_that_does_not_give_its_english_is_dropped(stored):
    result = Result.model_validate(result_with("xx").model_dump() | {"messages": [stored]})
    assert translate(result.message, "zh") == "xx" and "messages" not in result.model_dump()


def test_a_secret_is_hidden_in_a_message_too():
    result = without_secrets(
        result_with(wrong_status("hunter22")), Options(backend="lab:Remote:token=hunter22")
    )
    assert "hunter22" not in as_json(result) and "返回码 0（***）" in translate(result.message, "zh")


def shown_in(path):
    """The text of a page, without its code."""
    text = path.read_text("utf-8")
    if path.suffix == ".xml":
        nodes = list(ElementTree.fromstring(text).iter())
        return "\n".join(f"{node.get('message', '')}{node.text or ''}" for node in nodes)
    if path.suffix == ".md":
        return re.sub(r"(?ms)^```.*?^```", "", text)
    return html.unescape(re.sub(r"(?s)<(style|pre)\b.*?</\1>|<[^>]+>", "\n", text))


def english_in(ended, *own_words):
    pages = [path for path in ended.folder.rglob("*") if path.suffix in (".html", ".md", ".xml")]
    text = "\n".join([ended.out, *map(shown_in, pages)])
    assert pages and re.search("[\u4e00-\u9fff]", ended.out), ended
    for words in own_words:
        text = text.replace(words, "")
    return sorted({line for line in text.splitlines() if ENGLISH.search(line)})


@pytest.fixture(scope="module")
def failing(cli, tmp_path_factory):
    """One failing run in each language."""
    waivers = tmp_path_factory.mktemp("language") / "waivers.toml"
    waivers.write_text(f'[[waiver]]\napi = "aclnnInplaceExpm1"\nreason = "{REASON}"\n')
    flags = ["--backend", specimen("naive-expm1"), *quick(), "--waivers", waivers]
    return {language: cli("accuracy", *flags, "--lang", language) for language in ("en", "zh")}


@pytest.fixture(scope="module")
def runs(cli, failing):
    good = cli("accuracy", "--backend", "numpy", *quick())
    return {"FORMAT 3": ROOT / "tests/formats/3/run", "GOOD": good.folder, "BAD": failing["en"].folder}


def test_a_failing_run_is_all_chinese_but_for_the_reason_of_a_waiver(failing):
    assert failing["zh"].code == 1 and "\n不通过 " in failing["zh"].out
    assert english_in(failing["zh"], REASON) == []
    assert REASON in failing["zh"].out and REASON in shown_in(failing["zh"].folder / "report.html")


def test_what_is_stored_is_the_same_in_both_languages(failing):
    def stored(run):
        results = {each.id: (each.verdict, each.message) for each in run.records}
        files = {path.name: path.read_text() for path in (*finding_files(run), run.path / "accuracy.csv")}
        cases = ElementTree.parse(run.path / "junit.xml").iter("testcase")
        return run.verdict, run.info.why, run.info.not_covered, results, files, [c.get("name") for c in cases]

    english, chinese = (load_run(ended.folder) for ended in failing.values())
    assert finding_files(chinese) and stored(chinese) == stored(english)


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("", "prod_dim,cat,max_dim"),
        ("input-strides-ignored", "expm1"),
        ("output-unwritten", "exp2"),
        ("input-as-scratch", "log1p"),
        ("null-is-invalid", "expm1"),
        ("prod-zero-is-skipped", "prod"),
        ("pad-reflects", "circular_pad2d"),
        ("sum-loses-nan", "reduce_sum"),
        ("cummax-loses-index", "cummax"),
    ],
)
def test_a_run_shows_no_untranslated_message(cli, name, operator):
    backend = specimen(name) if name else "numpy"
    ended = cli("certify", "--backend", backend, "--level", "tiny", "--op", operator, "--lang", "zh")
    assert ended.code == (1 if name else 0), ended
    findings = ended.run.finding_records
    rules = (translate(each, "zh") for finding in findings for each in finding.rules)
    listing("These hold English:", [*english_in(ended), *filter(ENGLISH.search, rules)])


def test_a_run_of_case_files_shows_no_untranslated_message(cli, tmp_path):
    files = [
        one_case(tmp_path, "limits.csv", precision_tolerances="((0.1,0.1),)"),
        one_case(tmp_path, "huge.csv", tensor_view_shapes="((9000,9000),(9000,9000))"),
        one_case(tmp_path, "other.csv", api_name="aclnnNoSuchThing"),
    ]
    flags = [word for file in files for word in ("--cases", file)]
    listing("These hold English:", english_in(cli("certify", "--backend", "numpy", *flags, "--lang", "zh")))


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_older_format_has_chinese_headings_and_keeps_its_sentences(cli, tmp_path, version):
    folder = ROOT / "tests/formats" / version / "run"
    page = shown_in(cli("report", folder, "--lang", "zh", "--out", tmp_path / "out").folder / "report.html")
    assert "缺陷概览" in page and load_run(folder).finding_records[0].message in page


def test_a_ticket_is_all_chinese(cli, failing, tmp_path):
    ended = cli("replay", finding_files(load_run(failing["en"].folder))[0], "--emit", "md", "--lang", "zh")
    (ticket := tmp_path / "ticket.md").write_text(ended.out, "utf-8")
    assert "最小复现输入" in ended.out and not ENGLISH.findall(shown_in(ticket)), ended.out


@pytest.mark.parametrize(
    ("arguments", "heading"),
    [
        (["report", "FORMAT 3"], "返回码"),
        (["report", "FORMAT 3", "GOOD", "BAD"], "各次运行"),
        (["compare", "GOOD", "BAD"], "新增缺陷"),
        (["compare", "BAD", "GOOD"], "已修复"),
        (["signoff", "BAD", "--against", "GOOD"], "问题单"),
    ],
    ids=["stored", "overview", "regression", "fix", "sign-off"],
)
def test_a_page_of_stored_runs_is_all_chinese(cli, runs, tmp_path, arguments, heading):
    ended = cli(*(runs.get(each, each) for each in arguments), "--lang", "zh", "--out", tmp_path / "out")
    reasons = {each.reason for run in runs.values() for each in load_run(run).info.options.waivers}
    assert heading in shown_in(ended.folder / "report.html")
    assert english_in(ended, *reasons) == []
