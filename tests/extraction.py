"""Finds the messages in the source. As a script (`make messages`), it brings zh.po up to date."""

import ast
import functools
import re
from pathlib import Path

from babel.messages import Catalog, pofile

import cases.rules.status_deviations  # noqa: F401  (it lists its deviations as it is imported)
from cases.messages import forms_of
from cases.operators.registry import Catalogue
from cases.pages.releases import NEWEST, bundled
from cases.rules.deviations import DEVIATIONS, KNOWN_FAULTS
from oracles.limits import exact_but_complex

ROOT = Path(__file__).resolve().parents[1]
PO_FILE = ROOT / "reports/language/zh.po"

# Every source file is searched for messages, except under these paths.
NOT_SEARCHED = (
    # --help, progress, doctor and pages stay English.
    *(f"conformance/cli/{name}.py" for name in ("flags", "main", "progress", "doctor", "pages")),
    *("conformance/plugin.py", "cases/pages/", "conformance/cli/trace.py", "conformance/tracing.py"),
    # So do usage errors, which are all that these files say.
    *(f"conformance/run/{name}.py" for name in ("dump_settings", "placement", "plan", "settings")),
    *("conformance/execution/answers.py", "conformance/sources/array_files.py"),
    *("cases/errors.py", "cases/user_files.py", "cases/importers/attributes.py"),
    # Tables of names between spaces. Their deviations are taken from DEVIATIONS.
    *(
        "cases/rules/status_deviations/",
        "cases/checks/features.py",
        "cases/models/mapping/table.py",
    ),
    *("cases/operators/torch_names.py", "cases/operators/__init__.py"),
    *("conformance/backends/numpy/kernels/", "conformance/backends/attention_calls.py", "reports/language/"),
)
_PYTHON = r"\w[(=]|[)\]]$|:=| [*@] |lambda"
PAGES = ("reports/content/", "conformance/cli/matrix")
# Most of their strings are Python.
FORMS = "conformance/backends/torch/forms/"
# The descriptions of specimens stay English too.
SPECIMENS = re.compile(r"conformance/selfcheck/(?!examine|specimen)")
# Their arguments are patterns, seeds, code, a library's own words, or the place of a usage error.
NOT_SHOWN = re.compile(
    r"re\.\w+|.*\.(replace|startswith)|Stream|require|validated|_read_entry|TorchForm|_built|built|maps"
    r"|dtype_table"
)
NOT_MESSAGES = {
    # Parts of usage errors
    *("; did you mean {}?", "; keep notes of your own in the column remark", "each item of {}"),
    *("; a file with op_name is for TTK's kernel mode", "the suite has its page but no reference for it"),
    *("--op {} selects {}", "--op {} selects {}. PyTorch's {} is {}: write --op {}", "Wrote {} rows to {}"),
    *("the nearest are {}", "`aclnn-conform matrix --op all` lists them", "ASCEND_HOME_PATH is not set"),
    *("{} has no lib64/libascendcl.so or lib64/libacl_rt.so", "; is the Ascend driver installed?"),
    *(": it was {} and is now {}", "{} gives {}: {}", "no symbol", "{}, line {}, is damaged"),
    *(
        "the size {}",
        "below= of {}",
        "varying= of {}",
        "a formula cannot branch on a tensor's values; use np.where",
    ),
    *("{}, item {}", "{}, case {}", "{}, call {}", "line {}", "{}, waiver {}", ", line {}"),
    # The notation of a call, and a waiver to paste
    *(" strides {} offset {}", ", and {} more", "say why this is acceptable"),
    # Ids, keys and names
    *("read _; kill -s KILL 0", "large sizes", "value/float32 value/int", "other backend", "bold red"),
    *("example of {}", "not run: ", "CANN {}", "{} ULP", "{} factors", "{} terms", "torch ({})"),
    *(
        "silent",
        "op",
        "stable",
        "records",
        "old",
        "en",
        "findings",
        "aclnn",
        "cpp",
        "view",
        "size",
        "broadcast",
        "alias",
    ),
    *(
        *("soc", "cann", "kind", "cause", "It agrees with"),
        "unwritten",
        "varies",
        "first shape",
        "b group",
        "no such mode",
        "A3 A2 200I INF TRN",
        "INF 200I",
        "max argmax",
        "min argmin",
        "min max",
        "{} of {}",
        "const {}",
    ),
    *(
        "no kernel",
        "model call",
        "input shapes",
        "input data types",
        "op ",
        "{} shapes",
        "long axis",
        "list length",
        "{} data types",
    ),
    *("sq numHeads dr", "sk nk dr", "sq numHeads dv", "sk nk dv", "sq nk selectedBlockCount"),
    *("sq numHeads {}", "b numHeads sq {}", "(lambda results: [results[k] for k in {}])({})"),
    *("seams random specials one-sign", "seams random specials bits", ", right=True) - 1).to(size.dtype)"),
    # `oracles` knows no Message, so each of its sentences is taken whole.
    *("exact for real numbers; OpenCL's limits for {} otherwise", "padding does not hold {} values"),
}
_PADDINGS = [f"padding does not hold {count} values" for count in (2, 4, 6)]
# Words that English cannot do without, and that no id, path or call has between spaces.
ENGLISH = re.compile(
    r"(?i)(?<![\w/=.-])(the|an?|is|are|was|of|in|on|at|for|to|and|or|no|not|with|within|than|since|got|off"
    r"|expected|checks?|calls?|pass(ed)?|fail(ed)?|waived|new|none)(?![\w/=.-])"
)


def template_of(node):
    return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)


def _is_prose(text):
    has_a_word = re.search(r"(?<![\w.{-])[A-Za-z]{2,}(?![\w(=}-])", text)
    is_code = re.search(
        r'\{\d\}|\{out\}|(torch|sys)\.\w|\.dim\(|=["\']|^<|^\[|^listOf|(^|\s)[*#]\w|\w\*\w', text
    )
    is_code = is_code or re.fullmatch(r"\w+(, \w+){3,}", text)  # the parameters of a lambda
    is_code = is_code or re.fullmatch(r"(\s*[A-Z]\w+){6,}\s*", text)  # a list of operators
    words = text.split()
    if not ENGLISH.search(text) and re.fullmatch(r"[\w\s{}]+", text):  # a shape, or a list of parameters
        is_shape = any(re.fullmatch(r"[a-z]|\d+", word) for word in words) and "{" not in text
        is_code = is_code or is_shape or sum(bool(re.match("[a-z]+[A-Z]", word)) for word in words) > 2
    return " " in text and has_a_word and not is_code and text not in NOT_MESSAGES


def _shown(node):
    """Every string, f-string and call under a node that may end up in a report."""
    match node:
        case ast.Raise(ast.Call(ast.Name("Unmapped" | "_Unreadable"), children)):
            pass  # a report gives these as the reason why a model's call was not tested
        case ast.Expr(ast.Constant()) | ast.Raise() | ast.Assert() | ast.Compare():
            return
        case ast.Call(function) if NOT_SHOWN.fullmatch(ast.unparse(function)):
            # A lambda among the arguments still gives a reason for skipping.
            children = [each for each in node.args if isinstance(each, ast.Lambda)]
        case ast.Call(ast.Name("join" | "join_names" | "exact_but_complex")):
            children = node.args[:1]
        case ast.Call(ast.Attribute(ast.Constant(), "join"), children):
            pass
        case ast.JoinedStr(parts):
            children = [part.value for part in parts if isinstance(part, ast.FormattedValue)]
        case ast.Subscript(value):
            children = [value]
        case _:
            children = ast.iter_child_nodes(node)
    yield node
    for child in children:
        yield from _shown(child)


@functools.cache
def sources():
    packages = ("cases", "conformance", "oracles", "reports")
    paths = sorted(path for package in packages for path in (ROOT / package).rglob("*.py"))
    names = (path.relative_to(ROOT).as_posix() for path in paths)
    searched = (name for name in names if not name.startswith(NOT_SEARCHED) and not SPECIMENS.match(name))
    return {name: ast.parse((ROOT / name).read_text("utf-8")) for name in searched}


@functools.cache
def _deviation_texts():
    deviations = (*DEVIATIONS.values(), *KNOWN_FAULTS.values())
    return [text for each in deviations for text in (each.summary, each.evidence) if text]


def _is_part_of_a_deviation(path, template):
    """Those are taken whole, though some are put together from constants."""
    texts = _deviation_texts() if path.endswith("/deviations.py") else []
    return any(all(piece in text for piece in template.split("{}")) for text in texts)


def f_strings_in(path, tree):
    """The sentences that no catalogue can translate, since they are finished before anything sees them."""
    for node in () if path.startswith(FORMS) else _shown(tree):
        template = template_of(node) if isinstance(node, ast.JoinedStr) else ""
        if _is_prose(template) and not _is_part_of_a_deviation(path, template):
            yield node


def ids_in(path, tree):
    """Each with its context, which only a separator has."""
    for node in _shown(tree):
        match node:
            case ast.Call(ast.Name("msg" | "plural"), [ast.Constant(id), *_]):
                yield id.lstrip("\n"), None
            case ast.Call(ast.Name("join" | "join_names" as name), [_, *given]):
                context, separator = ("clauses", "; ") if name == "join" else ("names", ", ")
                separator = getattr(given[0], "value", "") if given else separator
                if isinstance(separator, str) and separator.strip():
                    yield separator, context
            case ast.Call(ast.Name("exact_but_complex"), [_, ast.Constant(steps)]):
                yield exact_but_complex(0, steps).source, None
            case ast.Constant(str(text)) if text not in NOT_MESSAGES and "{}" not in text:
                is_a_label = path.startswith(PAGES) and re.fullmatch("[A-Z]?[a-z]{2,}", text)
                if path.startswith(FORMS) and re.search(_PYTHON, text):
                    continue
                if is_a_label or (_is_prose(text) and not _is_part_of_a_deviation(path, text)):
                    yield text.lstrip("\n"), None


def read_catalog():
    with PO_FILE.open("rb") as file:
        return pofile.read_po(file)


def extracted(existing):
    """A lone word may be a key or a label, so it counts if the source has it and the catalog lists it."""
    catalogue = Catalogue()
    names = {api.removeprefix("aclnn") for api in bundled(NEWEST).apis} | set(catalogue.selected(["all"]))
    names |= {name.removeprefix("Inplace") for name in names}
    ids = [(text, None) for text in (*_deviation_texts(), *_PADDINGS)]
    for path, tree in sources().items():
        ids += [each for each in ids_in(path, tree) if " " not in each[0] or {*each[0].split()} - names]
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        # The title of a comparison names its tables in lower case.
        words = (each for text in texts if isinstance(text, str) for each in (text, text.lower()))
        ids += [(word, None) for word in words if word and word in existing and not word.count("{")]
    template = Catalog()
    for id, context in ids:
        template.add(forms_of(id) if "{n}" in id else id, context=context)
    return template


def untranslated(catalog):
    return [each.id for each in catalog if each.id and (each.fuzzy or not any(each.string or ""))]


def write_catalog(catalog):
    with PO_FILE.open("wb") as file:
        pofile.write_po(file, catalog, width=0, sort_output=True, ignore_obsolete=True)


if __name__ == "__main__":
    catalog = read_catalog()
    catalog.update(extracted(catalog), no_fuzzy_matching=True, update_creation_date=False)
    write_catalog(catalog)
    print(f"{len(untranslated(catalog))} messages in {PO_FILE.name} have an empty msgstr")
