"""The checks that one process runs, with or without pytest."""

from __future__ import annotations

from conformance.execution.hosts import release_freed_memory
from conformance.run.plan import plan
from conformance.run.recorder import Assignment
from conformance.workers.worker import Task, Worker


class Share:
    def __init__(self, assignment: Assignment, card: int, tasks: list[Task] | None = None) -> None:
        done = set(assignment.done)
        self.tasks = [
            task
            for task in tasks or plan(assignment.options, assignment.environment)
            if task.check.id not in done
        ]
        self.worker = Worker(assignment.options, assignment.environment, assignment.against, card)

    def close(self) -> None:
        self.worker.close()
        release_freed_memory()
