"""The conformance suite, as pytest collects it. `conformance.plugin` makes this file yield the checks."""

from __future__ import annotations

import atexit
import gc
import os
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from cases.user_files import as_json, from_json
from conformance import garbage
from conformance.execution.child import die_with_parent
from conformance.run.recorder import Assignment, Mishap
from conformance.run.share import Share
from conformance.workers.worker import Task, Worker
from reports.analysis.verdict import fails
from reports.text import printable

NODE_ID = "conformance/suite.py"  # the same on every host, wherever the package is installed


class WorkerPlugin(Share):
    """The pytest plugin of a process that runs checks."""

    @staticmethod
    def under_xdist(assignment: str, card: int) -> WorkerPlugin:
        die_with_parent(os.getppid())
        atexit.register(gc.freeze)  # the controller waits for this process, and its last collection is slow
        return WorkerPlugin(from_json(Assignment, assignment), card)

    def pytest_collect_file(self, file_path: Any, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path.name != "suite.py" or not file_path.samefile(__file__):
            return None
        return Suite.from_parent(parent, path=file_path, nodeid=NODE_ID, plugin=self)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CheckItem) and call.when == "call":
            # xdist carries a report's attributes to the controller.
            report.aclnn_result, report.aclnn_mishap = item.result_json, list(item.mishap or ())
            item.result_json = ""
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with garbage.seldom_collected():
            return (yield)

    def pytest_sessionfinish(self) -> None:
        self.close()


class Suite(pytest.File):
    def __init__(self, *, plugin: WorkerPlugin, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._plugin = plugin

    def collect(self) -> Iterator[pytest.Item]:
        for task in self._plugin.tasks:
            # pytest puts the name in an environment variable, which cannot hold every character.
            name = task.check.id.encode("unicode_escape").decode()
            yield CheckItem.from_parent(self, name=name, task=task, worker=self._plugin.worker)


class CheckItem(pytest.Item):
    def __init__(self, *, task: Task, worker: Worker, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._task, self._worker = task, worker
        self.result_json = ""
        self.mishap: Mishap | None = None

    def runtest(self) -> None:
        try:
            result = self._worker.run(self._task)
            self.result_json = as_json(result, exclude_defaults=True)
        except Exception as error:
            self.mishap = Mishap.of(error)
            raise
        if fails(result):
            pytest.fail(printable(result.message), pytrace=False)
        if result.verdict == "skipped":
            pytest.skip(printable(result.message))
        if result.verdict == "waived":
            pytest.xfail(printable(result.message))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> str:
        return self.mishap.text if self.mishap else str(excinfo.value)

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        return self.path, 0, self.name
