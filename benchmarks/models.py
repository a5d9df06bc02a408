"""The cost of certifying a model's dump.json, and the same dump with ten times the layers."""

from __future__ import annotations

import argparse
import json
import re
import tempfile
from pathlib import Path

from measure import cost_of, pin_to_one_core, show


def with_more_layers(dump: Path, times: int) -> str:
    """Each call comes again under later numbers, as in Functional.linear.7.forward."""
    content = json.loads(dump.read_text("utf-8"))
    content["data"] = {
        re.sub(r"\.(?=\d+\.\w+$)", f".{turn}000" if turn else ".", key): call
        for turn in range(times)
        for key, call in content["data"].items()
    }
    return json.dumps(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path, help="msprobe's dump.json")
    dump = parser.parse_args().dump.absolute()
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "dump.json").write_text(with_more_layers(dump, 10), "utf-8")
        default = cost_of("certify", "--out", f"{folder}/default").cpu_seconds
        once, tenfold = (
            cost_of("certify", "--cases", str(path), "--out", f"{folder}/{number}")
            for number, path in enumerate((dump, Path(folder, "dump.json")))
        )
    show(
        f"{once.cpu_seconds:.0f} CPU s against the default run",
        once.cpu_seconds / default,
        "times",
        at_most=2,
    )
    show("ten times the layers", tenfold.cpu_seconds / once.cpu_seconds, "times", at_most=1.5)
    show("largest process", max(once.mebibytes, tenfold.mebibytes), "MiB", at_most=2048)


if __name__ == "__main__":
    main()
