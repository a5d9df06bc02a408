"""Makes the inputs of `interfaces.py`. It stays small, since a child's peak memory starts at its parent's."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

ROW = 1024
_HALVES_IN_A_MIB = 2**19


def dump(path: Path, mebibytes: int, function: Callable, wrong: bool = False) -> str:
    """A float16 .npy or .bin file: a function of the same rows of normal values each time."""
    rows = _HALVES_IN_A_MIB // ROW
    with path.open("wb") as file:
        for number in range(mebibytes):
            x = np.random.default_rng(number).standard_normal((rows, ROW), np.float32).astype(np.float16)
            y = function(x.astype(np.float32)).astype(np.float16)
            if wrong:
                y[::3] *= np.float16(1.1)
            if path.suffix == ".npy" and not number:
                shape = (mebibytes, *y.shape)
                header = {"descr": "<f2", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(y.tobytes())
    return str(path)


def case_file(path: Path, count: int) -> str:
    shapes = ((1 + k % 7, 1 + k) for k in range(count))
    rows = (f'aclnnExpm1,"{(shape, shape)}","(\'float32\',)"\n' for shape in shapes)
    path.write_text("api_name,tensor_view_shapes,tensor_dtypes\n" + "".join(rows), "utf-8")
    return str(path)


def _results(run: Path) -> Iterator[dict]:
    with (run / "results.jsonl").open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def _failure(result: dict, number: int) -> dict:
    low = 2.0 ** (number % 40 - 30)
    names = {name: result[name] for name in ("api", "dtype", "out_dtype")}
    found = {"kind": "value", "cause": "inaccurate", "message": f"wrong at {low}", "ulp": 10 + number % 90}
    return names | found | {"span": [low, 1.5 * low]}


def copy_of(run: Path, path: Path, soc: str, cann: str, times: int = 1, failures: int = 0) -> str:
    """The run as another SoC and release would have it, with each check `times` over."""
    path.mkdir()
    info, counts, failed = json.loads((run / "run.json").read_text("utf-8")), {}, 0
    each_has = math.ceil(failures / sum("accuracy" in result for result in _results(run)))
    with (path / "results.jsonl").open("w", encoding="utf-8") as file:
        for time in range(times):
            for result in _results(run):
                result["id"] += f"-{time}" if time else ""
                result["host"], result["seconds"] = path.name, result.get("seconds", 0) + len(soc) / 1000
                if failed < failures and "accuracy" in result:
                    numbers = range(failed, failed := min(failed + each_has, failures))
                    result |= {"verdict": "fail", "failures": [_failure(result, k) for k in numbers]}
                counts[result["verdict"]] = counts.get(result["verdict"], 0) + 1
                print(json.dumps(result), file=file)
    info["environment"] |= {"soc": soc, "cann": cann}
    info |= {"counts": counts, "planned": sum(counts.values()), "verdict": "failed" if failures else "passed"}
    (path / "run.json").write_text(json.dumps(info), "utf-8")
    return str(path)


def waivers(path: Path, run: Path, count: int) -> str:
    """Only the last few cover `copy_of`'s failures. Each of the others misses them in another way."""
    apis = sorted({result["api"] for result in _results(run)})
    misses = ('range = "{k}e4:{k}e5"', "max_ulp = 1.{k}", 'checks = "layout/{k}-*"', 'cause = "other-{k}"')
    bounds = [misses[k // len(apis) % len(misses)].format(k=k) for k in range(count - len(apis))]
    entries = (
        f'[[waiver]]\napi = "{apis[k % len(apis)]}"\n{bound}\nreason = "ticket {k}"\n'
        for k, bound in enumerate([*bounds, *["max_ulp = 100"] * len(apis)])
    )
    path.write_text("\n".join(entries), "utf-8")
    return str(path)
