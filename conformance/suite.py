"""The conformance suite, as pytest collects it. `conformance.plugin` makes this file yield the checks."""

from __future__ import annotations

import atexit
import gc
import os
import traceback
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from cases.errors import UsageError
from cases.user_files import as_json, from_json
from conformance.backends.protocol import BackendError
from conformance.execution.child import die_with_parent
from conformance.execution.hosts import release_freed_memory
from conformance.run.plan import plan
from conformance.run.recorder import Assignment
from conformance.workers.worker import Task, Worker
from oracles.functions import OracleError
from reports.analysis.verdict import fails
from reports.text import printable

NODE_ID = "conformance/suite.py"  # the same on every host, wherever the package is installed
_OBJECTS_BETWEEN_COLLECTIONS = 10_000  # calls make many objects, and hardly any cycles


class WorkerPlugin:
    """The pytest plugin of a process that runs checks."""

    def __init__(self, assignment: Assignment, card: int, tasks: list[Task] | None = None) -> None:
        done = set(assignment.done)
        self.tasks = [
            task
            for task in tasks or plan(assignment.options, assignment.environment)
            if task.check.id not in done
        ]
        self.worker = Worker(assignment.options, assignment.environment, assignment.against, card)
        self._thresholds = gc.get_threshold()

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
            report.aclnn_result, report.aclnn_stop = item.result_json, item.stop
            report.aclnn_resumable = item.resumable
            item.result_json = ""
        return report

    def pytest_collection_finish(self) -> None:
        gc.freeze()  # or each collection of garbage would walk through all checks and modules again
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    def pytest_sessionfinish(self) -> None:
        gc.unfreeze()
        gc.set_threshold(*self._thresholds)
        self.worker.close()
        release_freed_memory()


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
        self.result_json = self.stop = ""
        self.resumable = True

    def runtest(self) -> None:
        try:
            result = self._worker.run(self._task)
        except (BackendError, OracleError, UsageError) as error:
            self.stop = printable(" ".join(str(error).splitlines()))
            self.resumable = isinstance(error, BackendError)
            raise
        self.result_json = as_json(result, exclude_defaults=True)
        if fails(result):
            pytest.fail(printable(result.message), pytrace=False)
        if result.verdict == "skipped":
            pytest.skip(printable(result.message))
        if result.verdict == "waived":
            pytest.xfail(printable(result.message))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> str:
        if excinfo.errisinstance(pytest.fail.Exception) or self.stop:
            return str(excinfo.value)
        return "".join(traceback.format_exception(excinfo.value, limit=-8))

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        return self.path, 0, self.name
