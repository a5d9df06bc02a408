"""--lang zh: every message has a translation, and nothing else changes."""
# ruff: noqa: RUF001

import ast
import functools
import html
import itertools
import json
import re
import time
from collections import Counter
from xml.etree import ElementTree

import pytest
import tomli
from support import CATALOGUE, ROOT, finding_files, quick, specimen

from cases.rules.deviations import DEVIATIONS
from conformance.selfcheck.catalogue import SPECIMENS
from reports.language import Name, catalogue, translate
from reports.language.catalogue import SLOT
from reports.store.loading import load_run

ZH = catalogue("zh")
FILES = {path.stem: tomli.loads(path.read_text("utf-8")) for path in ROOT.glob("reports/language/zh/*.toml")}
ENTRIES = [
    entry
    for file in FILES.values()
    for table in ("messages", "words")
    for entry in file.get(table, {}).items()
]

# Every source file is searched for messages, except under these paths.
NOT_SEARCHED = (
    # --help, progress, doctor, matrix and pages stay English.
    *(f"conformance/cli/{name}.py" for name in ("flags", "main", "progress", "doctor", "matrix", "pages")),
    *("conformance/plugin.py", "cases/pages/"),
    # So do usage errors, which are all that these files say.
    *(f"conformance/run/{name}.py" for name in ("dump_settings", "placement", "plan", "settings")),
    *("conformance/execution/answers.py", "conformance/sources/array_files.py"),
    *("cases/errors.py", "cases/user_files.py", "cases/importers/attributes.py"),
    # Tables of names between spaces. Their deviations are taken from DEVIATIONS.
    *("cases/rules/departures/", "cases/operators/reduction.py", "cases/operators/scan.py"),
    *("conformance/backends/numpy/kernels/", "reports/language/"),
)
# Their arguments are patterns, seeds, code, a library's own words, or the place of a usage error.
NOT_SHOWN = re.compile(r"re\.\w+|.*\.(replace|startswith)|Stream|require|validated|_read_entry|TorchForm")
NOT_MESSAGES = {
    # Parts of usage errors
    *("; did you mean {}?", "; keep notes of your own in the column remark", "each item of {}"),
    *("; a file with op_name is for TTK's kernel mode", "the suite has its page but no reference for it"),
    *("the nearest are {}", "`aclnn-conform matrix --op all` lists them", "ASCEND_HOME_PATH is not set"),
    *("{} has no lib64/libascendcl.so or lib64/libacl_rt.so", "; is the Ascend driver installed?"),
    *(": it was {} and is now {}", "{} gives {}: {}", "no symbol", "{}, line {}, is damaged"),
    # The notation of a call, and a waiver to paste
    *(" strides {} offset {}", "say why this is acceptable"),
    # Ids and keys
    *("read _; kill -s KILL 0", "large sizes", "value/float32 value/int", "other backend", "bold red"),
    "example of {}",
    *("stable", "records", "old", "en", "findings", "aclnn", "cpp", "call", "element"),
    *("view", "size", "broadcast", "alias", "unwritten", "varies"),
}
# Pieces that mean nothing alone, each in a message that it is part of.
PIECES = {
    "has a private format": "self or out has a private format",
    "differs from another in format": "self differs from another in format",
    "is not contiguous": "self is not contiguous",
    "{} at {}": "1.0 (0x3c00) at [0, 2]",
    " of {}": "[0, 2] of out",
    "{} ULP off": "1.0 (0x3c00), 3 ULP off",
    "the vendor's tolerance": "exp(0.0) = 1.0 within the vendor's tolerance",
    ", ... ({} factors)": "the product of [1, 2, ... (9 factors)] = 2",
    "; and others": "{}. It is wrong only after an earlier call: aclnnExp(self=NULL); and others",
    "{}: skipped {} for other operators ({})": "a.csv: skipped 2 cases for other operators (aclnnMm)",
}


def _spellings(node):
    """The templates that an expression can give."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(parts):
            return ["".join(each) for each in itertools.product(*map(_spellings, parts))]
        case ast.FormattedValue(value):
            return _spellings(value)
        case ast.IfExp(_, ast.Constant() as first, ast.Constant() as second):
            return _spellings(first) + _spellings(second)
        case ast.Call(ast.Name("counted"), [_, ast.Constant(noun)]):
            return [f"{{}} {noun}", f"{{}} {noun}s"]
    return ["{}"]


def _strings(node):
    """Every string and f-string under a node that may be shown."""
    match node:
        case ast.Expr(ast.Constant()) | ast.Raise() | ast.Assert() | ast.Compare():
            return
        case ast.Call(function) if NOT_SHOWN.fullmatch(ast.unparse(function)):
            # A lambda among the arguments still gives a reason for skipping.
            children = [each for each in node.args if isinstance(each, ast.Lambda)]
        case ast.Call(ast.Name("counted")) | ast.Constant():
            yield from _spellings(node)
            return
        case ast.JoinedStr(parts):
            yield from _spellings(node)
            values = (part.value for part in parts if isinstance(part, ast.FormattedValue))
            children = [value for value in values if _spellings(value) == ["{}"]]
        case ast.Subscript(value):
            children = [value]
        case _:
            children = ast.iter_child_nodes(node)
    for child in children:
        yield from _strings(child)


def messages_in(source, single_words=False):
    for text in _strings(ast.parse(source)):
        for line in text.split("\n"):
            is_prose = " " in line and re.search(r"(?<![\w.-])[A-Za-z]{2,}(?![\w(=-])", line)
            is_code = re.search(r'\{\d\}|\{out\}|(torch|sys)\.\w|\.dim\(|="|^<', line)
            if (is_prose and not is_code) or (single_words and re.fullmatch("[A-Z]?[a-z]{2,}", line)):
                yield line


@functools.cache
def sources():
    packages = ("cases", "conformance", "oracles", "reports")
    paths = sorted(path for package in packages for path in (ROOT / package).rglob("*.py"))
    texts = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}
    return {name: text for name, text in texts.items() if not name.startswith(NOT_SEARCHED)}


@functools.cache
def messages():
    """Each with its place. The texts of deviations and specimens are taken whole, not in their pieces."""
    found = {text: each.id for each in DEVIATIONS.values() for text in (each.summary, each.evidence)}
    found |= {each.summary: each.name for each in SPECIMENS.values()}
    whole = "\n".join(found)
    names = {api.removeprefix("aclnn") for api in CATALOGUE.record_of} | set(CATALOGUE.selected(["all"]))
    names |= {name.removeprefix("Inplace") for name in names}
    for path, source in sources().items():
        has_pieces = path.endswith(("/deviations.py", "/path_faults.py"))
        for text in messages_in(source, single_words=path.startswith("reports/content/")):
            is_piece = has_pieces and all(each in whole for each in text.split("{}"))
            if not is_piece and not (" " in text and set(text.split()) <= names):
                found.setdefault(text, path)
    return found


def is_translated(message):
    """Whether the catalogue can read it, with a 1 in each slot and on each side where it is joined."""
    text = re.sub(r"(?<=[a-z\d}])\{\}", "", PIECES.get(message, message))  # such a slot may be empty
    text = "{}" * (text[0] in " ,.;:") + text + "{}" * text.endswith(" ")
    return not ZH.read(text.replace("{}", "1")).unread


def to_paste(found):
    missing = (text for text in found if text not in NOT_MESSAGES and not is_translated(text))
    return "\n".join(f'{json.dumps(text, ensure_ascii=False)} = ""  # {found[text]}' for text in missing)


def test_every_message_has_a_translation():
    if missing := to_paste(messages()):
        pytest.fail(f"Translate these in reports/language/zh:\n{missing}", pytrace=False)


def test_a_new_message_is_found_and_printed_as_toml():
    source = '''
def reason(count):
    """A docstring is no message."""
    if count < 0:
        raise UsageError("an error stays English")
    return ["no check failed", f'the "moon" hid {counted(count, "check")}', Table.of(["colour"], [])]
'''
    missing = to_paste(dict.fromkeys(messages_in(source, single_words=True), "new.py"))
    assert list(tomli.loads(missing)) == ['the "moon" hid {} check', 'the "moon" hid {} checks', "colour"]


def test_each_translation_places_each_slot_once():
    def is_right(key, text):
        slots = [str(number) for number in range(len(SLOT.findall(key)))]
        return text and sorted(re.findall(r"\{(.*?)\}", text)) == slots

    assert [key for key, text in ENTRIES if not is_right(key, text)] == []


def test_no_key_stands_twice():
    assert [key for key, count in Counter(key for key, _ in ENTRIES).items() if count > 1] == []


def test_no_entry_or_exception_is_stale():
    """A key may join several strings of the source, so each stretch between slots and marks is looked up."""
    nodes = (node for source in sources().values() for node in ast.walk(ast.parse(source)))
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    known = "\n".join([*messages(), *strings, *PIECES.values()]).lower()

    def is_used(key):
        stretches = re.split(r"[,.:;()\[\]=]", SLOT.sub(",", key.replace("(s)", ",")).lower())
        return all(stretch.strip() in known for stretch in stretches) or key in FILES["format_1"]["messages"]

    assert not (stale := [key for key, _ in ENTRIES if not is_used(key)]), "\n".join(stale)
    assert {*NOT_MESSAGES, *PIECES} - set(messages()) == set()
    assert [path for path in NOT_SEARCHED if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("name", ["all", "any", "sum", "equal", "range", "new", "pass", "none"])
def test_a_name_that_is_also_a_word_stays(name):
    assert translate(f"{name}, exp: not selected", "zh") == f"{name}、exp：未选择"
    assert translate(f"{name} is wrong at some sizes, in int8", "zh").startswith(f"{name} 在")
    assert translate(f"report: runs/{name}", "zh") == f"报告：runs/{name}"
    assert translate(f"New run: {name}", "zh") == f"新的运行：{name}"
    assert translate(f"{name}/value/float32", "zh") == f"{name}/value/float32"
    assert translate(Name(name), "zh") == name


def test_a_message_is_read_through_its_layers():
    call = "aclnnAdd(self=int8[2, 3] strides [1, 2] offset 0, other=NULL)"
    english = (
        f"fail: {call}: expected status 161001 or 161002, since other is NULL; mode is not 0, 1 or 2; "
        "got status 0. The same call was right when sent again"
    )
    assert translate(english, "zh") == (
        f"不通过：{call}：预期：返回码 161001 或 161002，因为 other 为空指针；mode 不是 0、1 或 2；"
        "实际：返回码 0。再次执行同一调用时结果正确"
    )


@pytest.mark.parametrize(
    "said",
    [
        "dim is out of range; no check failed, new",
        "a: b, in c; got d (e) at [f] = g within 1. H, and i; " * 400,
        ": expected ; got , since " * 800,
    ],
    ids=["like ours", "long", "repetitive"],
)
def test_a_library_is_quoted_whole_and_quickly(said):
    started = time.process_time()
    chinese = translate(f"aclnnExp(self=NULL): expected success; got status 7 from stage 2 ({said})", "zh")
    assert chinese == f"aclnnExp(self=NULL)：预期：调用成功；实际：第二段接口返回 7（{said}）"
    translate(f"{said} ( {said}", "zh")
    assert time.process_time() - started < 3


@pytest.mark.parametrize("said", ["no kernel, in float32", "bad state, new, pass", "see above; try again"])
def test_a_quotation_without_brackets_stays_whole(said):
    assert translate(f"all, any: torch refused: {said} (2 calls)", "zh") == (
        f"all、any：torch 拒绝执行：{said}（2 次调用）"
    )
    assert translate(
        f"1 call skipped: torch refused: {said}; 2 calls skipped: is_enabled is false", "zh"
    ) == (f"跳过 1 次调用：torch 拒绝执行：{said}；跳过 2 次调用：is_enabled 为 false")


# Words that English cannot do without, and that no id, path or call of these runs has between spaces.
ENGLISH = re.compile(
    r"(?i)(?<![\w/=.-])(the|an?|is|are|was|of|in|on|for|to|and|or|no|not|with|than|since|got|expected"
    r"|checks?|calls?|pass(ed)?|fail(ed)?|waived|new|none)(?![\w/=.-])"
)
REASON = "not supported; no check failed"  # a user's words, which are also messages of ours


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
    return {"FORMAT 1": ROOT / "tests/formats/1/run", "GOOD": good.folder, "BAD": failing["en"].folder}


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


def test_a_ticket_is_all_chinese(cli, failing, tmp_path):
    ended = cli("replay", finding_files(load_run(failing["en"].folder))[0], "--emit", "md", "--lang", "zh")
    (ticket := tmp_path / "ticket.md").write_text(ended.out, "utf-8")
    assert "最小复现输入" in ended.out and not ENGLISH.findall(shown_in(ticket)), ended.out


@pytest.mark.parametrize(
    ("arguments", "heading"),
    [
        (["report", "FORMAT 1"], "返回码"),
        (["report", "FORMAT 1", "GOOD", "BAD"], "各次运行"),
        (["compare", "GOOD", "BAD"], "新增缺陷"),
        (["compare", "BAD", "GOOD"], "已修复"),
        (["signoff", "BAD", "--against", "GOOD"], "问题单"),
    ],
    ids=["format 1", "overview", "regression", "fix", "sign-off"],
)
def test_a_page_of_stored_runs_is_all_chinese(cli, runs, tmp_path, arguments, heading):
    ended = cli(*(runs.get(each, each) for each in arguments), "--lang", "zh", "--out", tmp_path / "out")
    reasons = {each.reason for run in runs.values() for each in load_run(run).info.options.waivers}
    assert heading in shown_in(ended.folder / "report.html")
    assert english_in(ended, *reasons) == []
