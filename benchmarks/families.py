"""The CPU time of an entry point in each group of families, and the entry points that fail.

With --backend torch:device=cpu, under an interpreter that has torch, it tests torch's own kernels.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from measure import cost_of, show

import conformance
from cases.operators.registry import Catalogue


def groups(catalogue: Catalogue) -> dict[str, list[str]]:
    families = catalogue.families
    network, others = families.index("activation"), families.index("math-gradient") + 1
    return {"math": families[:network], "network": families[network:others], "others": families[others:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--level", default="smoke")
    parser.add_argument("--backend", default="numpy")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth operator")
    arguments, catalogue = parser.parse_args(), Catalogue()
    flags = ["--docs", "9.1", "--level", arguments.level, "--backend", arguments.backend]
    total, each_entry_point = 0.0, {}
    with tempfile.TemporaryDirectory() as folder:
        for group, families in groups(catalogue).items():
            apis = catalogue.apis_of(catalogue.selected(families)[:: arguments.every])
            apis = [api for api in apis if catalogue.newest_promise(api).support("A2") != "no"]
            out = Path(folder, group)
            cost = cost_of("certify", "--op", ",".join(apis), *flags, "--out", str(out), exits=None)
            run = conformance.load_run(out)
            records = run.records
            judged = {each.api for each in records if each.judged}
            failed = sorted({each.api for each in records if each.verdict == "fail"})
            total, each_entry_point[group] = total + cost.cpu_seconds, cost.cpu_seconds / len(judged)
            show(f"{group}: each of {len(judged)} judged entry points", each_entry_point[group], "CPU s")
            show(f"{group}: largest process", cost.mebibytes, "MiB", at_most=2048)
            print(f"{group}: the verdict is {run.verdict}, and {len(failed)} fail", *failed)
            if group != "math" and arguments.backend.startswith("torch"):
                from torch_faults import FAULTS

                print(
                    f"{group}: torch_faults.py has no reproducer for",
                    sorted({*failed}.difference(*FAULTS.values())),
                )
        show(
            "network against math", each_entry_point["network"] / each_entry_point["math"], "times", at_most=2
        )
        if (arguments.level, arguments.every, arguments.backend) == ("smoke", 1, "numpy"):
            default = cost_of("certify", "--out", f"{folder}/default").cpu_seconds
            show(f"all ({total:.0f} CPU s) against the default run", total / default, "times", at_most=10)


if __name__ == "__main__":
    main()
