"""Checks that no test report carries yet, and failures that never reached their test.

A check that fails in a thread, a pool or a task raises there, where nobody may be listening.
"""

import inspect
import json
import os
import secrets
import sysconfig
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pytest_autovi.reports.records import Record

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@dataclass
class Pending:
    record: Record
    failure: Exception | None
    thread: threading.Thread | None = field(default_factory=threading.current_thread)

    @property
    def is_lost(self) -> bool:
        """Whether it failed, and the test's own code didn't catch the exception.

        A traceback starts at the last frame that the exception reached.
        """
        if self.failure is None:
            return False
        traceback = self.failure.__traceback__
        if traceback is None:  # still on its way up, or cleared by unittest's assertRaises
            return self.thread is not threading.current_thread()
        frame = traceback.tb_frame
        if frame.f_code.co_flags & inspect.CO_COROUTINE and frame.f_lasti == traceback.tb_lasti:
            return True  # the coroutine never went on, so its task holds the exception
        file, package = frame.f_code.co_filename, frame.f_globals.get("__name__", "").split(".")[0]
        return file.startswith(_LIBRARIES) and file != self.record.file and package != "_pytest"

    def is_behind(self, error: BaseException | None) -> bool:
        """Whether the failure is `error`, its cause, or a member of its group."""
        if error is None or self.failure is None:
            return False
        inner = [*getattr(error, "exceptions", ()), error.__cause__]
        return error is self.failure or any(
            self.is_behind(e) for e in inner if isinstance(e, BaseException)
        )


class Queue:
    """A process's pending checks. A forked child's come back through a file."""

    def __init__(self) -> None:
        self._checks: list[Pending] = []
        self._process = os.getpid()
        self._from_children = Path(tempfile.gettempdir()) / f"autovi-{secrets.token_hex(16)}"

    @classmethod
    def of(cls, config: pytest.Config) -> "Queue":
        """Made when a test sets up a fixture of ours, so before that test can fork."""
        if KEY not in config.stash or config.stash[KEY]._process != os.getpid():
            config.stash[KEY] = cls()
        return config.stash[KEY]

    def add(self, check: Pending) -> None:
        if os.getpid() == self._process:
            self._checks.append(check)
            return
        descriptor = os.open(self._from_children, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with os.fdopen(descriptor, "wb", buffering=0) as file:
            file.write(json.dumps([vars(check.record), bool(check.failure)]).encode() + b"\n")

    def peek(self) -> list[Pending]:
        if self._from_children.exists():
            for line in self._from_children.read_bytes().splitlines():
                fields, failed = json.loads(line)
                record = Record(**fields)
                failure = AssertionError(record.message) if failed else None
                self._checks.append(Pending(record, failure, thread=None))
            self._from_children.unlink()
        return self._checks[:]

    def take(self) -> list[Pending]:
        checks = self.peek()
        del self._checks[: len(checks)]
        return checks


KEY = pytest.StashKey[Queue]()
