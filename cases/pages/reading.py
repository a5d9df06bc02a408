"""Reads a folder of the vendor's pages into a pages file: names, numbers and references, and no sentences."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from cases.abi.call import Signature
from cases.abi.kinds import KINDS, TENSOR_KINDS, ParamKind, kind_for
from cases.abi.promise import Fact
from cases.errors import UsageError
from cases.pages.clauses import clauses_of
from cases.pages.layout import Entry, Sentence, entries_of, rows_of
from cases.pages.meanings import facts_of, unread
from cases.pages.origin import origin_of
from cases.pages.schema import PagesFile, StoredFact, StoredPromise
from cases.user_files import read_text

_MAX_PAGE_BYTES = 2**22
_CONFLICT = re.compile(r"^\s*(?:<{7}|>{7}) ", re.MULTILINE)
_DECLARED = re.compile(r"aclnnStatus\s+(aclnn\w+?)GetWorkspaceSize\s*\(", re.ASCII)
_MAY_BE_NULL = re.compile(r"^可选(?:输入|输出|参数)|可以?(?:传入?|为) ?(?:nullptr|空指针)|忽略该配置")
_FOOTNOTE = re.compile(r"角标“(\d)”代表该系列不支持的数据类型")
_MARKED = re.compile(r"(\w+)\^(\d(?:、\d)*)", re.ASCII)
_SHORT_DTYPES = {"f": "float", "bf": "bfloat", "s": "int", "u": "uint", "c": "complex"}


def kind_of(c_type: str, name: str, direction: str) -> ParamKind:
    """`direction` is the page's word for input, output or both. Without one, const decides."""
    writes = "出" in direction if re.search("[入出]", direction) else "const" not in c_type
    return kind_for(c_type, "入" in direction or name.endswith("Ref"), writes)


def _signature(entry: Entry) -> Signature:
    """Some pages give a wrong direction, which the names then correct."""
    kinds = {name: kind_of(c_type, name, entry.directions.get(name, "")) for c_type, name in entry.parameters}
    is_const = {name: "const" in c_type for c_type, name in entry.parameters}
    tensors = [name for name, kind in kinds.items() if kind in TENSOR_KINDS]
    for name in tensors:
        if name.endswith("Ref") or (name == tensors[0] and entry.api.startswith("aclnnInplace")):
            kinds[name] = "inout"
        elif name.endswith("Out") and not (is_const[name] and name in entry.directions):
            kinds[name] = "out"
    for name in tensors if "out" in kinds.values() else ():
        if kinds[name] == "inout" and is_const[name] and not name.endswith("Ref"):
            kinds[name] = "in"
    writes = any(KINDS[kind].writes for kind in kinds.values())
    if tensors and not writes and not is_const[tensors[-1]]:
        kinds[tensors[-1]] = "out"
    return Signature(entry.api, tuple(kinds.items()))


def _stored_facts(sentence: Sentence, signature: Signature, optional: set[str]) -> list[StoredFact]:
    facts = facts_of(sentence, signature)
    for index, fact in enumerate(facts):
        if fact.kind == "null":
            facts[index] = replace(fact, params=tuple(name for name in fact.params if name not in optional))
    try:
        return [StoredFact.of(fact) for fact in facts if fact.params or fact.kind != "null"]
    except ValidationError:  # it gives a number that no fact can hold, such as a rank of 88
        return [StoredFact.of(unread(sentence, signature))]


def _footnoted(sentence: Sentence, entry: Entry, signature: Signature) -> list[StoredFact]:
    """A mark on a dtype refers to a sentence that names the product lines which lack it."""
    notes = [(found[1], each.products) for each in entry.sentences if (found := _FOOTNOTE.search(each.text))]
    if not notes or sentence.place != "dtypes":
        return []
    facts = facts_of(replace(sentence, text=_MARKED.sub(r"\1", sentence.text)), signature)
    for mark, products in (note for note in notes if note[1]):
        marked = "、".join(dtype for dtype, marks in _MARKED.findall(sentence.text) if mark in marks)
        for clause in clauses_of(marked, signature):
            facts.append(Fact("no-dtypes", sentence.subject, clause.dtypes, 0, products, sentence.line))
    return [StoredFact.of(fact) for fact in facts]


def _said_deterministic(sentence: Sentence) -> list[str]:
    return re.findall(r"aclnn\w+", sentence.text, re.ASCII) if "确定性" in sentence.text else []


def _promise(entry: Entry, page: str) -> StoredPromise:
    signature = _signature(entry)
    optional = {name for each in entry.sentences if _MAY_BE_NULL.search(each.text) for name in each.subject}
    optional |= {name for name in signature.kinds if name.endswith("Optional")}
    # A page of several entry points may say of each one whether it is deterministic.
    own = [each for each in entry.sentences if entry.api in _said_deterministic(each)]
    sentences = [each for each in entry.sentences if not own or each in own or not _said_deterministic(each)]
    facts = [
        fact
        for sentence in sentences
        if not _FOOTNOTE.search(sentence.text)
        for fact in _footnoted(sentence, entry, signature) or _stored_facts(sentence, signature, optional)
    ]
    stored = [fact for fact in dict.fromkeys(facts) if fact.products != "other"]
    return StoredPromise(page=page, params=signature.params, supported=entry.support, facts=stored)


def _long_name(short: str) -> str:
    return re.sub(r"^(bf|[fsuc])(?=\d)", lambda prefix: _SHORT_DTYPES[prefix[0]], short.strip("* "))


def _promotion_tables(text: str) -> dict[str, dict[str, dict[str, str]]]:
    """Each is by the column's dtype, and then by the row's."""
    tables: dict[str, dict[str, dict[str, str]]] = {}
    name, header = "tensor", []
    for row in rows_of(text):
        cells = [_long_name(cell) for cell in row.cells]
        if cells[0].startswith("#") and "TensorScalar" in cells[0]:
            name = "scalar"
        elif row.in_table and cells[0] == "数据类型":
            header = cells[1:]
        elif row.in_table and header:
            for column, result in zip(header, cells[1:], strict=False):
                if result in header:
                    tables.setdefault(name, {}).setdefault(column, {})[cells[0]] = result
    return tables


def _is_whole(entry: Entry) -> bool:
    names = [entry.api, *(name for _, name in entry.parameters)]
    in_c = all(re.fullmatch(r"[A-Za-z_]\w{0,99}", name, re.ASCII) for name in names)
    return bool(entry.sentences) and in_c and len(set(names)) == len(names)


def _pages_in(folder: Path) -> list[tuple[Path, str]]:
    """Each with its name in its checkout."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; unpack the archive of pages, and name its folder")
    paths = [path for pattern in ("*.md", "[0-9]*.txt") for path in folder.rglob(pattern)]
    checkout = re.compile(r"^(?:v\d|ops-)[^/]*/")
    return [(path, checkout.sub("", path.relative_to(folder).as_posix())) for path in sorted(paths)]


def read_pages(*folders: Path, release: str | None = None) -> PagesFile:
    """Pages are found by their content. A copy under experimental/ counts only where there is no other."""
    pages = [page for folder in folders for page in _pages_in(folder)]
    if not release and (origin := origin_of(*folders)):
        release = origin.release
    file = PagesFile(release=release)
    expected: dict[str, str] = {}
    pages.sort(key=lambda each: ("experimental" in each[1].split("/"), not each[0].name.startswith("aclnn")))
    for path, page in pages:
        text = read_text(path, _MAX_PAGE_BYTES).replace("\r\n", "\n")
        if re.match(r"\s*#.*互推导关系", text):
            file.promotion |= _promotion_tables(text)
        if _CONFLICT.search(text):
            file.unread_pages.append(f"{page}: it holds the marks of a merge conflict")
            continue
        entries = {entry.api: entry for entry in entries_of(text) if _is_whole(entry)}
        for api in entries.keys() - file.entry_points.keys():
            file.entry_points[api] = _promise(entries[api], page)
        if path.name.startswith("aclnn"):
            named = [*_DECLARED.findall(text), *re.findall(r"aclnn[A-Z]\w*", path.stem)]
            expected |= {api: page for api in named if api not in expected}
    read = {api.lower() for api in file.entry_points}
    file.unread_pages += [
        f"{page}: no prototype with its parameters was found for {api}"
        for api, page in expected.items()
        if api.lower() not in read
    ]
    if not file.entry_points:
        cause = file.unread_pages[0] if file.unread_pages else "name a checkout such as ops-math"
        where = ", ".join(map(str, folders))
        raise UsageError(f"{where} holds no page of an aclnn entry point that can be read; {cause}")
    file.entry_points = dict(sorted(file.entry_points.items()))
    return file
