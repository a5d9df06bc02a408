"""The pytest plugin of the controlling process: hands out the work, and passes results to the recorder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

import pytest

from cases.messages import msg
from cases.user_files import as_json, from_json
from conformance.run.recorder import Mishap, Recorder
from conformance.suite import NODE_ID, WorkerPlugin
from reports.language import translate
from reports.schema.records import Result

ASSIGNMENT_KEY = "aclnn_assignment"
_RERUNS = 2  # of a check whose worker was lost


class Controller:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._losses: Counter[str] = Counter()

    def attach(self, config: pytest.Config) -> None:
        """Before xdist configures itself, which it does last."""
        workplaces = self.recorder.workplaces
        self._config = config
        self.recorder.most_failures = config.option.maxfail or self.recorder.most_failures
        if config.pluginmanager.hasplugin("xdist"):
            config.option.tx, config.option.dist = (
                workplaces.specs,
                "worksteal" if workplaces.places else "no",
            )
            if config.option.maxworkerrestart is None:
                config.option.maxworkerrestart = str(4 * len(workplaces.places))
        if not workplaces.places:
            config.pluginmanager.register(
                WorkerPlugin(self.recorder.assignment, workplaces.card, self.recorder.tasks)
            )

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if not hasattr(self, "_assignment"):  # a worker that replaces a lost one must collect the same checks
            self._assignment = as_json(self.recorder.assignment)
        node.workerinput[ASSIGNMENT_KEY] = self._assignment

    def _collected(self, node_ids: Iterable[str]) -> None:
        names = (node_id.removeprefix(f"{NODE_ID}::") for node_id in node_ids if node_id.startswith(NODE_ID))
        ids = {name.encode().decode("unicode_escape") for name in names}
        if ids:
            self.recorder.narrow_to(ids)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._collected(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        self._losses[crashitem] += 1
        if self._losses[crashitem] <= _RERUNS:
            sched.mark_test_pending(crashitem)
            report.outcome = "rerun"

    @pytest.hookimpl(trylast=True)  # so that pytest shows the failure at which the run stops
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        recorder = self.recorder
        if getattr(report, "aclnn_result", ""):
            recorder.accept(from_json(Result, report.aclnn_result))
        elif getattr(report, "aclnn_mishap", ()):
            recorder.note(report.nodeid, Mishap(*report.aclnn_mishap))
        elif report.failed and report.nodeid.startswith(NODE_ID):
            recorder.errors.append(f"{report.nodeid}: {report.longreprtext}")
        if recorder.stopped:
            self._session.shouldstop = recorder.stopped
            if distributor := self._config.pluginmanager.get_plugin("dsession"):
                # Workers would otherwise finish all that they were handed.
                distributor.shouldstop = recorder.stopped
                pytest.exit(recorder.stopped)

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.recorder.stopped = self.recorder.stopped or "interrupted"
        # An interrupt can land on an instruction that has no line number, which pytest fails to format.
        excinfo.traceback = excinfo.traceback[:1]

    def pytest_internalerror(self, excrepr: object) -> None:
        self.recorder.errors.append(str(excrepr))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        others_failed = session.exitstatus == pytest.ExitCode.TESTS_FAILED and not self._losses
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self.recorder.missing:
            self.recorder.stopped = "pytest's selection matches nothing"
            self.recorder.finish()
            session.exitstatus = 2
        else:
            self.recorder.finish()
            session.exitstatus = self.recorder.exit_code or int(others_failed)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        from reports.content.run_page import beside_the_verdict

        run = self.recorder.finish()
        language = self.recorder.language
        terminalreporter.section(f"aclnn-conformance: {translate(run.verdict, language)}")
        for line in (
            *run.info.why,
            *beside_the_verdict(run),
            msg("report: {path}", path=run.path / "report.html"),
        ):
            terminalreporter.line(translate(line, language))
