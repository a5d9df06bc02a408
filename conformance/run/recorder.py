"""The recorder follows a run from its start to its verdict. It alone writes the run folder."""

from __future__ import annotations

import contextlib
import datetime
import json
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from cases.errors import UsageError
from cases.messages import msg
from cases.rules.deviations import DEVIATIONS
from cases.user_files import as_json
from conformance import interrupts
from conformance.backends.protocol import BackendError
from conformance.lookup import registry_of
from conformance.run import scope
from conformance.run.placement import Placement, Workplaces, place_workers
from conformance.run.plan import plan
from oracles.functions import OracleError
from reports.analysis.run import Run
from reports.analysis.verdict import conclude, fails
from reports.schema.hiding import HIDDEN, without_secrets
from reports.schema.records import EXIT_CODES, Environment, OperatorsFile, Options, Result, RunInfo
from reports.store.folder import RunFolder, refuse_if_used, write_reports
from reports.store.loading import load_run
from reports.text import printable

_SAME_LIBRARY = ("backend", "soc", "cann", "driver", "overflow_mode", "versions", "fingerprint", "tester")


class Assignment(BaseModel):
    """All that a worker needs."""

    options: Options
    environment: Environment
    against: Environment | None
    done: list[str]


class Mishap(NamedTuple):
    """What kept a check from having a result."""

    text: str
    stops: bool
    """False for a mistake of the tester's own, after which the other checks can still run."""
    resumable: bool

    @staticmethod
    def of(error: BaseException) -> Mishap:
        if isinstance(error, BackendError | OracleError | UsageError):
            return Mishap(printable(" ".join(str(error).splitlines())), True, isinstance(error, BackendError))
        return Mishap("".join(traceback.format_exception(error, limit=-8)), False, True)


def _now() -> str:
    return datetime.datetime.now().astimezone().isoformat(timespec="seconds")


class Recorder:
    def __init__(
        self,
        given: dict[str, Any],
        placement: Placement,
        out: Path | None,
        resume: bool = False,
        language: str = "en",
    ) -> None:
        """`given` holds the fields of Options that the user set. A resumed run supplies the rest."""
        self.stopped, self.language = "", language
        self.deselected = False
        self.errors: list[str] = []
        """Tracebacks of the tester's own errors."""
        self.most_failures = 0
        """The run stops after so many failed checks, unless this is 0."""
        self._failures = 0
        self._run: Run | None = None
        self.on_result: Callable[[Result], None] = lambda result: None
        self._results: dict[str, Result] = {}
        if resume:
            self._resume(given, placement, out)
        else:
            self._begin(Options(**given), placement, out)
        self.expected = set(self._planned)

    def _prepare(self, options: Options, placement: Placement) -> None:
        self._options = options  # with the secrets that workers need, and that `info` never holds
        self.workplaces: Workplaces = place_workers(options, placement)
        if options.command == "fuzz":
            options.lanes = max(len(self.workplaces.places), 1)
        self.tasks = plan(options, self.workplaces.environment)
        self._planned = [task.check.id for task in self.tasks]

    def _begin(self, options: Options, placement: Placement, out: Path | None) -> None:
        if out:
            refuse_if_used(out, options.command)
        self._prepare(options, placement)
        environment = self.workplaces.environment
        self.info = RunInfo(
            why=["the run has not finished"],
            planned=len(self._planned),
            command=options.command,
            seed=options.seed,
            profile=options.profile.name,
            environment=environment,
            against=self.workplaces.against,
            started=_now(),
            options=options,
        )
        scope.describe(
            self.info, registry_of(options, environment.target), [task.check.api for task in self.tasks]
        )
        self.info = without_secrets(self.info, options)
        self._folder = RunFolder.create(out, self.info)

    def _resume(self, given: dict[str, Any], placement: Placement, out: Path | None) -> None:
        if out is None:
            raise UsageError("--resume needs the run folder: --resume DIR, or --out DIR")
        load_run(out)
        self._folder = RunFolder.reopen(out)
        with contextlib.ExitStack() as on_error:
            on_error.callback(self._folder.close)
            run = load_run(out)  # again, now that no other run can be adding to it
            self.info, self._results = run.info, {result.id: result for result in run.records}
            _restore_operators(self.info.options, given.get("operators"))
            stored, again = self.info.options, Options(**given)
            specs = {name: given.get(name, getattr(stored, name)) for name in ("backend", "against")}
            for name, spec in specs.items():
                if HIDDEN in (spec or ""):
                    raise UsageError(
                        f"the run folder holds no secret; give --{name} {spec} again, with its values"
                    )
            _refuse_changes("option", stored, without_secrets(again, again), list(given))
            self._prepare(stored.model_copy(update=specs), placement)
            for what, was, now in (
                ("library's", self.info.environment, self.workplaces.environment),
                ("baseline's", self.info.against, self.workplaces.against),
            ):
                if was and now:
                    _refuse_changes(what, was, without_secrets(now, self._options), list(_SAME_LIBRARY))
            self.info.resumable = True
            self.info.verdict, self.info.why, self.info.finished = (
                "incomplete",
                ["the run has not finished"],
                None,
            )
            try:
                self._folder.prepare_to_continue(self.info)
            except OSError as error:
                raise UsageError(f"cannot write to the run folder {out}: {error.strerror}") from None
            on_error.pop_all()

    @property
    def assignment(self) -> Assignment:
        return Assignment(
            options=self._options,
            environment=self.info.environment,
            against=self.info.against,
            done=list(self._results),
        )

    @property
    def done(self) -> int:
        return len(self._results)

    @property
    def missing(self) -> int:
        return len(self.expected - set(self._results))

    def narrow_to(self, ids: set[str]) -> None:
        """pytest's own -k and --deselect can leave checks out."""
        self.deselected |= bool(set(self._planned) - ids - set(self._results))
        self.expected &= ids | set(self._results)
        self.info.planned = len(self.expected)

    def accept(self, result: Result) -> None:
        earlier = self._results.get(result.id)
        if (earlier and (fails(earlier) or not fails(result))) or self.stopped.startswith("cannot write"):
            return
        result = without_secrets(result, self._options)
        try:
            self._folder.append(result)
        except OSError as error:
            self.stopped = msg("cannot write the run folder: {reason}", reason=error.strerror)
            return
        self._results[result.id] = result
        self.on_result(result)
        self._failures += fails(result)
        if self._has_failed_enough and not self.stopped:
            self.stopped = msg("the run was told to stop at a failure, here in {check}", check=result.id)

    @property
    def _has_failed_enough(self) -> bool:
        return 0 < self.most_failures <= self._failures

    def note(self, check: str, mishap: Mishap) -> None:
        if mishap.stops:
            self.stopped, self.info.resumable = mishap.text, mishap.resumable
        else:
            self.errors.append(f"{check}: {mishap.text}")

    @property
    def exit_code(self) -> int:
        """A run that -x stopped is stored as incomplete, so that it can be resumed, but it did fail."""
        return EXIT_CODES["failed"] if self._has_failed_enough else self.finish().exit_code

    def finish(self) -> Run:
        if self._run is None:
            if self.errors and not self.stopped:
                error = self.errors[0].strip().rpartition("\n")[2]
                self.stopped = msg("the tester failed, or lost a worker: {error}", error=error)
            with interrupts.deferred():
                self._run = self._concluded()
        return self._run

    def _concluded(self) -> Run:
        run = Run(self._folder.path, self.info, list(self._results.values()))
        self.info.finished = _now()
        met = sorted({name for result in run.records for name in result.deviations} & DEVIATIONS.keys())
        self.info.deviations = {name: (DEVIATIONS[name].summary, DEVIATIONS[name].evidence) for name in met}
        conclude(run, self.missing, self.stopped, self.deselected)
        run.info = self.info = without_secrets(self.info, self._options)  # a backend may say why it stopped
        try:
            write_reports(run, run.path, self.language)
            self._folder.write_info(self.info)
        except OSError as error:
            # No report may claim a verdict that run.json does not hold.
            self.info.verdict = "incomplete"
            self.info.why = [
                msg("cannot write the run folder: {reason}", reason=error.strerror),
                *self.info.why[: bool(self.missing)],
            ]
            with contextlib.suppress(OSError):
                self._folder.remove_reports()
                self._folder.write_info(self.info)
        finally:
            self._folder.close()
        return run


def _restore_operators(options: Options, given: OperatorsFile | None) -> None:
    """No code is ever run from a run folder, so the user names the file again."""
    if options.operators and not given:
        raise UsageError(
            f"this run tests the operators of {options.operators.name}; name that file with --operators"
        )
    if options.operators and given and options.operators.digest != given.digest:
        raise UsageError(f"cannot resume, because {given.name} has changed since the run began")
    options.operators = options.operators and given


def _refuse_changes(what: str, before: BaseModel, now: BaseModel, names: list[str]) -> None:
    old, new = (json.loads(as_json(model, include=set(names))) for model in (before, now))
    for name in names:
        if old[name] != new[name]:
            detail = (
                f": it was {old[name]} and is now {new[name]}"
                if len(str(old[name]) + str(new[name])) < 200
                else ""
            )
            raise UsageError(f"cannot resume, because the {what} {name} changed{detail}")
