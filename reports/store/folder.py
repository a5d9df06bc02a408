"""Writes a run folder so that it can be read at every moment, and by one run at a time."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from cases.errors import UsageError
from cases.user_files import as_json
from reports.analysis.findings import finding_json
from reports.analysis.run import RESULTS_FILE, RUN_FILE, Run
from reports.content.document import Page
from reports.schema.records import RESUMABLE, Result, RunInfo

_DEFAULT_PARENT = Path("aclnn-runs")
_CLAIM = ".claimed"
_REPORTS = ("report.html", "report.md", "summary.md", "junit.xml", "accuracy.csv")
_REPORT_FOLDERS = ("findings/*.json", "operators/*.html")


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _refuse(path: Path, command: str) -> NoReturn:
    resumable = command in RESUMABLE and (path / RUN_FILE).exists()
    raise UsageError(
        f"{path} exists and is not empty; choose another --out"
        + (", or finish that run with --resume" if resumable else "")
    )


def refuse_if_used(path: Path, command: str) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        _refuse(path, command)


@contextlib.contextmanager
def claimed(path: Path | None, command: str) -> Iterator[Path]:
    """An empty folder that no other command gets. By default it is named after the command and the time."""
    path = path or _DEFAULT_PARENT / f"{command}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    claim = path / _CLAIM
    refuse_if_used(path, command)
    path.mkdir(parents=True, exist_ok=True)
    try:
        claim.touch(exist_ok=False)
    except FileExistsError:
        _refuse(path, command)
    try:
        if any(each != claim for each in path.iterdir()):  # another command came and went in between
            _refuse(path, command)
        yield path
    finally:
        claim.unlink()


class RunFolder:
    """Holds the folder's lock from its creation until `close`."""

    def __init__(self, path: Path, flags: int) -> None:
        self.path = path
        self._results = os.open(path / RESULTS_FILE, os.O_RDWR | os.O_APPEND | flags, 0o666)
        try:
            fcntl.flock(self._results, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise UsageError(f"another run is writing {path}") from None

    @staticmethod
    def create(path: Path | None, info: RunInfo) -> RunFolder:
        try:
            with claimed(path, info.command) as empty:
                folder = RunFolder(empty, os.O_CREAT | os.O_EXCL)
            folder.write_info(info)
        except OSError as error:
            raise UsageError(
                f"cannot create the run folder {path or _DEFAULT_PARENT}: {error.strerror}"
            ) from None
        return folder

    @staticmethod
    def reopen(path: Path) -> RunFolder:
        try:
            return RunFolder(path, 0)
        except OSError as error:
            raise UsageError(f"cannot write to the run folder {path}: {error.strerror}") from None

    def prepare_to_continue(self, info: RunInfo) -> None:
        """Drop a torn last line, and the reports that the new results will outdate."""
        os.ftruncate(self._results, (self.path / RESULTS_FILE).read_bytes().rfind(b"\n") + 1)
        self.write_info(info)
        self.remove_reports()

    def append(self, result: Result) -> None:
        line = memoryview(as_json(result, exclude_defaults=True).encode() + b"\n")
        while line:
            line = line[os.write(self._results, line) :]

    def write_info(self, info: RunInfo) -> None:
        os.fsync(self._results)
        write_atomically(
            self.path / RUN_FILE, as_json(info, indent=1, exclude={"options": {"operators": {"text"}}}) + "\n"
        )

    def remove_reports(self) -> None:
        for path in (path for pattern in (*_REPORTS, *_REPORT_FOLDERS) for path in self.path.glob(pattern)):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        os.close(self._results)


def write_page(page: Page, folder: Path, language: str) -> None:
    from reports.render import html, markdown

    page = page.in_language(language)
    write_atomically(folder / "report.html", html.render(page))
    write_atomically(folder / "report.md", markdown.render(page))


def write_reports(run: Run, path: Path, language: str = "en") -> None:
    """Everything that follows from run.json and results.jsonl."""
    # pandas is slow to import, which only the controller need pay.
    from reports.analysis import tables
    from reports.content.run_page import Report
    from reports.render import html, junit, markdown

    for name in ("findings", "operators"):
        (path / name).mkdir(exist_ok=True, parents=True)
    for finding in run.finding_records:
        write_atomically(path / "findings" / f"{finding.id}.json", finding_json(finding))
    report = Report(run)
    for name, page in report.operator_pages():
        (path / name).write_text(html.render(page.in_language(language)), "utf-8")
    write_page(report.summary(), path, language)
    write_atomically(path / "summary.md", markdown.render(report.short().in_language(language)))
    write_atomically(path / "junit.xml", junit.render(run, language))
    write_atomically(path / "accuracy.csv", tables.to_csv(run.accuracy))
