"""Writes the table of coverage by family into both READMEs. Run it after adding an operator."""

from __future__ import annotations

import re
from pathlib import Path

from cases.abi.products import LINES, Target
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import NEWEST, bundled

HEADERS = {
    "README.md": ["Family (`--op`)", "Entry points", *LINES.values(), "Examples"],
    "README.zh-CN.md": ["算子族（`--op`）", "接口数", *LINES, "示例"],  # noqa: RUF001
}


def table(headers: list[str]) -> str:
    catalogue = Catalogue()
    registries = [Registry(catalogue, bundled(NEWEST), Target(line, NEWEST)) for line in LINES]
    rows = [headers, ["---"] * len(headers)]
    for family in (*catalogue.families, "all"):
        names = catalogue.selected([family])
        apis = catalogue.apis_of(names)
        tested = [sum(not each.reason_not_to_test(api) for api in apis) for each in registries]
        examples = [catalogue.records[name].c_name for name in names[:: max(len(names) // 3, 1)][:3]]
        rows.append(
            [f"`{family}`", *map(str, (len(apis), *tested)), (", ".join(examples) if family != "all" else "")]
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def renewed(path: Path) -> str:
    """The file's text, with the table that belongs between its two markers."""
    between = re.compile(r"(?<=<!-- coverage -->\n).*(?=<!-- end -->)", re.DOTALL)
    return between.sub(f"\n{table(HEADERS[path.name])}\n", path.read_text("utf-8"))


if __name__ == "__main__":
    for readme in (Path(__file__).parents[1] / name for name in HEADERS):
        readme.write_text(renewed(readme), "utf-8")
