"""Cuts a vendor's page into sentences, each with its entry point, parameter and product lines."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

Place = Literal["parameter", "dtypes", "formats", "ranks", "views", "error", "constraint"]

# A longer name comes before a name that it holds.
_PRODUCTS = {
    "950": r"(?:Ascend ?9[15]0(?:PR|DT|_95)|Ascend ?950|昇腾 ?910_95 ?AI ?处理器)",
    "A3": r"Atlas ?A3 ?(?:训练|推理)?系列产品",
    "A2": r"(?:Atlas ?A2 ?(?:训练|推理)?系列产品|Atlas ?800I ?A2 ?推理产品"
    r"|A200I ?A2 ?Box ?异构组件|昇腾 ?910B ?AI ?处理器)",
    "200I": r"(?:Atlas ?200I/500 ?A2 ?推理产品|昇腾 ?310B ?AI ?处理器)",
    "INF": r"(?:Atlas ?推理系列产品|昇腾 ?310P ?AI ?处理器)",
    "TRN": r"(?:Atlas ?训练系列产品|昇腾 ?910 ?AI ?处理器)",
    "other": r"(?:Kirin ?\w+ ?处理器系列产品|Atlas ?200/300/500 ?推理产品)",
}
_PRODUCT = "|".join(_PRODUCTS.values())
_SCOPE = re.compile(rf"(?:对于|在)?((?:(?:{_PRODUCT})[\s/、,，和]*)+)(?:上|中)?\s*[:：，,]?\s*")
_PROTOTYPE = re.compile(r"(aclnn\w+?)GetWorkspaceSize\s*\(([^()]*\*[^()]*)\)")
_BULLET = re.compile(r"^[\s>]*(?:[-*+•]\s+|-(?=[a-z])|\d+[.、]\s*)?")
_HEADING = re.compile(
    r"#+\s*(?!参数|返回)(\S.*)"
    # A page that was saved as plain text has no marks on its headings.
    r"|(aclnn\w+|产品支持情况|支持的产品型号|功能(?:描述|说明)|(?:接口|函数)原型|约束(?:与限制|说明)|调用示例)$"
)
# The lines that a page names together when it gives a dtype to only some of them.
_ONLY_ON = re.compile(
    rf"[、，,]?\s*(\w+)\s*[(（]\s*(?:\w+)?仅((?:(?:{_PRODUCT})[\s/、]*)+)支持\s*[)）]", re.ASCII
)
_COLUMNS: dict[str, Place] = {
    "数据类型": "dtypes",
    "数据格式": "formats",
    "维度": "ranks",
    "shape": "ranks",
    "非连续": "views",
}


@dataclass(frozen=True)
class Sentence:
    text: str
    line: int
    place: Place
    subject: tuple[str, ...] = ()
    """The parameters whose row it stands in."""

    @property
    def condition(self) -> str:
        """The headings that say when it holds. One that only asks for a tensor's presence does not count."""
        return " ".join(re.findall(r"^.*(?<!非空)(?:时|场景下?)[：:]$", self.context, re.MULTILINE))

    products: tuple[str, ...] = ()
    """Empty where it holds for every product line."""
    status: int = 0
    context: str = ""
    """The headings of the lists that it stands in."""


@dataclass
class Entry:
    """All that a page says about one entry point."""

    api: str
    parameters: list[tuple[str, str]]
    """Each one's C type and name."""
    support: dict[str, bool] = field(default_factory=dict)
    directions: dict[str, str] = field(default_factory=dict)
    sentences: list[Sentence] = field(default_factory=list)


@dataclass(frozen=True)
class Row:
    """A table's row, or a line of text as a row of one cell."""

    line: int
    indent: int
    cells: tuple[str, ...]
    in_table: bool = False


def _plain(markup: str) -> str:
    text = re.sub(r"<(?:br|/?li|/?p|/?ul|/?ol)\b[^>]*>", "\n", markup)
    text = re.sub(
        r"</?(?:term|a|span|code|strong|b|i|em|div|font|sub|details|summary|tbody|thead|table)\b[^>]*>",
        "",
        text,
    )
    text = re.sub(r"\[([^\[\]]*)\]\((?:[^()]*\.md|https?:|#)[^()]*\)", r"\1", text.replace("<sup>", "^"))
    text = re.sub(r"\\(?=[\W_])|\*\*(?=\S*[\u4e00-\u9fff])|(?<=[\u4e00-\u9fff：:])\*\*|`|</sup>", "", text)
    # The control characters serve as marks in a clause's skeleton.
    return re.sub("[\0-\2\xa0]", " ", html.unescape(text)).removeprefix("term>").strip()


def _html_rows(table: str, first_line: int) -> Iterator[Row]:
    spanning: dict[int, tuple[int, str]] = {}
    for row in re.finditer(r"<tr\b.*?(?=<tr\b|\Z)", table, re.S):
        cells: list[str] = []
        written = list(re.finditer(r"<t[dh]\b([^>]*)>(.*?)(?=</?t[dhr]\b|\Z)", row[0], re.S))
        while written or spanning.get(len(cells), (0, ""))[0]:
            left, text = spanning.get(len(cells), (0, ""))
            if not left:
                cell = written.pop(0)
                rows = re.search(r'rowspan="?0*([1-9]\d{0,3})', cell[1])
                left, text = int(rows[1]) if rows else 1, _plain(cell[2])
                columns = re.search(r'colspan="?([1-9])', cell[1])
                for more in range(1, int(columns[1]) if columns else 1):
                    spanning[len(cells) + more] = left, text
            spanning[len(cells)] = left - 1, text
            cells.append(text)
        if cells:
            yield Row(first_line + table.count("\n", 0, row.start()), 0, tuple(cells), in_table=True)


def rows_of(page: str) -> Iterator[Row]:
    page = re.sub(r"<!--.*?-->", lambda comment: "\n" * comment[0].count("\n"), page, flags=re.S)
    line = 1
    for number, part in enumerate(re.split(r"(<table\b.*?(?:</table>|(?=\n#)))", page, flags=re.S)):
        if number % 2:
            yield from _html_rows(part, line)
        for offset, text in enumerate([] if number % 2 else part.split("\n")):
            if text.strip().startswith("|"):
                if not re.fullmatch(r"[\s|:-]*", text):
                    cells = tuple(map(_plain, text.strip().strip("|").split("|")))
                    yield Row(line + offset, 0, cells, in_table=True)
            elif not re.fullmatch(r"\W*|[cC]pp|text|[cC]\+\+", content := _plain(_BULLET.sub("", text))):
                yield Row(line + offset, len(text) - len(text.lstrip()), (content,))
        line += part.count("\n")


def _products(text: str) -> tuple[str, ...]:
    return tuple(name for name, pattern in _PRODUCTS.items() if re.search(pattern, text))


def _sentences(text: str, model: Sentence) -> Iterator[Sentence]:
    """A product name with nothing after it covers the items of the cell that follow it."""
    heading = model
    for only in _ONLY_ON.finditer(text):
        yield replace(model, text=f"额外支持{only[1]}", products=_products(only[2]))
    text = _ONLY_ON.sub("", text)
    for item in filter(None, map(str.strip, text.split("\n"))):
        current = heading
        for piece in filter(None, map(str.strip, re.split(r"。", item))):
            if scope := _SCOPE.match(piece):
                current, piece = replace(model, products=_products(scope[1])), piece[scope.end() :]
                heading = heading if piece else current
            if re.search(r"[\w√×]", piece) or (piece, model.place) == ("-", "views"):
                yield replace(current, text=piece)
            if lead := re.match(r"[^，,：:]*时[：:](?=.)", piece):
                current = replace(current, context=lead[0])


class _Reader:
    """Reads the rows of one section, and remembers what the rows above them set."""

    def __init__(self, entry: Entry, in_constraints: bool = False) -> None:
        self._entry, self._names = entry, [name for _, name in entry.parameters]
        self._place: Place = "constraint" if in_constraints else "parameter"
        self._header: tuple[str, ...] = ()
        self._above: list[tuple[int, Sentence]] = []
        self._status = 0

    def read(self, row: Row) -> None:
        first = row.cells[0]
        if re.match(r"(?:#+\s*)?参数说明", first) and not row.in_table:
            return
        starts_errors = re.match(r"(?:#+\s*)?返回[值码]|aclnnStatus|第一段接口", first)
        if starts_errors and "16100" not in "".join(row.cells):
            self._place, self._above = "constraint" if self._place == "constraint" else "error", []
        elif self._place == "error":
            self._read_error(row)
        elif row.in_table and self._place == "parameter":
            self._read_parameter(row)
        elif row.in_table and not self._header and len(row.cells) > 1 and all(map(_products, row.cells[1:])):
            self._header = row.cells
        elif row.in_table and self._header:
            self._read_by_product(row)
        else:
            self._read_text(row)

    def _name_in(self, text: str) -> str:
        """The parameter that a row is about. Pages often misspell it in case, or by the suffix Ref."""
        found = re.match(r"\W*([A-Za-z]\w*)", text, re.ASCII)
        written = found[1].lower().replace("_", "") if found else ""
        for strip in (str, lambda name: name.removesuffix("ref").removesuffix("optional")):
            for name in (*self._names, "workspaceSize", "executor"):
                if strip(name.lower().replace("_", "")) == strip(written):
                    return name
        return ""

    def _next_name(self) -> str:
        return next((name for name in self._names if name not in self._entry.directions), "workspaceSize")

    def _read_parameter(self, row: Row) -> None:
        if "参数" in row.cells[0] or not self._header:
            self._header = row.cells
            return
        name = self._name_in(row.cells[0]) or self._next_name()
        if name not in self._names:
            return
        self._entry.directions[name] = ""
        for title, cell in list(zip(self._header, row.cells, strict=False))[1:]:
            if "输入" in title:
                self._entry.directions[name] = cell
            else:
                place: Place = next((each for word, each in _COLUMNS.items() if word in title), "parameter")
                self._entry.sentences += _sentences(cell, Sentence("", row.line, place, (name,)))

    def _read_by_product(self, row: Row) -> None:
        """A table of constraints that has a column for each product line."""
        names = map(self._name_in, re.split("[、，,]", row.cells[0]))
        subject = tuple(name for name in names if name in self._names)
        for title, cell in list(zip(self._header, row.cells, strict=False))[1:]:
            model = Sentence("", row.line, "constraint", subject, _products(title))
            self._entry.sentences += _sentences(cell, model)

    def _read_text(self, row: Row) -> None:
        if self._place == "constraint":
            self._header = ()
        self._above = [each for each in self._above if each[0] < row.indent]
        model = replace(self._above[-1][1] if self._above else Sentence("", 0, self._place), line=row.line)
        text = "，".join(row.cells)
        head = re.match(r"[-\s]*(\w+)\s*[(（]([^:：]*?[入出][^:：]*?|acl[\w\s]+\*)[)）]\s*[:：,，]?", text)
        if head and self._place == "parameter":
            name = self._name_in(head[1]) or self._next_name()
            self._entry.directions[name] = head[2]
            model, text = Sentence("", row.line, "parameter", (name,)), text[head.end() :]
        scope = _SCOPE.match(text)
        parent = replace(model, products=_products(scope[1])) if scope else model
        self._above.append((row.indent, replace(parent, context=f"{model.context}{text}\n")))
        if set(model.subject) <= set(self._names):
            self._entry.sentences += _sentences(text, model)

    def _read_error(self, row: Row) -> None:
        text = " ".join(row.cells)
        if code := re.search(r"(?<!\d)[135]6\d{4}(?!\d)", text):
            self._status = int(code[0])
        if row.in_table:
            text = row.cells[-1]
        text = re.sub(r"^(?:返回)?[(（\s]*\d{6}[()（）\s]*ACL[A-Z_]+\s*[)）]?\s*[:：]?\s*", "", text)
        if self._status and not re.fullmatch(r"描述|ACL\w+|\d+", text):
            model = Sentence("", row.line, "error", status=self._status)
            for item in re.split(r"(?:^|(?<=[\s。]))\d{1,2}[.、]\s*(?!\d)", text):
                self._entry.sentences += _sentences(item, model)


def entries_of(page: str) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for api, written in _PROTOTYPE.findall(re.sub(r"//.*|\\", "", page)):
        pairs = [re.fullmatch(r"(.*?)(\w+)", " ".join(each.split())) for each in re.split("[,，]", written)]
        parameters = [(pair[1].strip(), pair[2]) for pair in pairs if pair]
        entries.setdefault(api, Entry(api, parameters[:-2]))
    support: dict[str, bool] = {}
    readers: list[_Reader] = []
    section = ""
    for row in rows_of(page):
        if not row.in_table and (heading := _HEADING.match(row.cells[0])):
            section = heading[1] or heading[2]
            named = re.match(r"(aclnn\w+?)GetWorkspaceSize", section, re.IGNORECASE)
            readers = [_Reader(each, in_constraints=True) for each in entries.values() if "约束" in section]
            # A page may head both stages with the entry point's bare name. The first is stage 1.
            if named or (section in entries and not any(each.directions for each in entries.values())):
                unread = (each for each in entries.values() if not each.directions)
                if entry := entries.get(named[1] if named else section) or next(unread, None):
                    readers = [_Reader(entry)]
        elif "产品" in section:
            text = " ".join(row.cells[:2])
            # A product that is newer than this tool keeps its own name, so that `pages` can show it.
            named_here = _products(text)
            if not named_here and row.in_table and re.search("[√×]", text):
                named_here = row.cells[:1]
            # A line may have a row for each of its cards. It has the operator if any of them does.
            for name in named_here:
                support[name] = support.get(name, False) or not re.search(r"不支持|[×xX✗]\s*$", text)
        else:
            for reader in readers:
                reader.read(row)
    support.pop("other", None)
    return [replace(entry, support=support) for entry in entries.values()]
