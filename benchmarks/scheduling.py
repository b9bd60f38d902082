"""Run jobs in processes of their own, several at once, and pause the rest while one is timed."""

import math
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

Outcome = dict[str, Any]

_POLL_SECONDS = 0.05
_UNTIMED_LIMIT = 120.0  # For all that a job does outside its turn, pauses aside.


class Turn:
    """A job's link to the scheduler. Inside `with turn:` it has the machine to itself."""

    def __init__(self, connection: Connection, last_call: Any) -> None:
        self._connection, self._last_call = connection, last_call

    def restart_limit(self) -> None:
        self._last_call.value = time.monotonic()

    def __enter__(self) -> None:
        self._connection.send("ready")
        self._connection.recv()

    def __exit__(self, *error: object) -> None:
        self._connection.send("timed")


@dataclass(eq=False)
class _Job:
    function: Callable[..., Outcome]
    arguments: tuple[Any, ...]
    then: Callable[[Outcome], None]
    process: Any = None
    connection: Any = None
    last_call: Any = None  # When its latest timed call began.
    deadline: float = 0  # For its untimed work.
    ready: bool = False


class Scheduler:
    def __init__(self, jobs: int, limit: float, preload: list[str]) -> None:
        """A job is ended when a call in its turn takes `limit` seconds."""
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(preload)
        self._slots, self._limit = jobs, limit
        self._waiting: deque[_Job] = deque()
        self._running: list[_Job] = []
        self._alone: _Job | None = None
        self._paused = 0.0  # When the others were last paused.

    def add(
        self,
        function: Callable[..., Outcome],
        arguments: tuple[Any, ...],
        then: Callable[[Outcome], None],
        first: bool = True,
    ) -> None:
        """Queue `function(turn, *arguments)`, and pass its result or {"error": why} to `then`."""
        job = _Job(function, arguments, then)
        (self._waiting.appendleft if first else self._waiting.append)(job)

    def run(self, seconds: float = 0) -> None:
        """Run every job, or as many as finish in `seconds`."""
        deadline = time.monotonic() + (seconds or math.inf)
        # So that paused jobs are ended too.
        before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        try:
            while (self._waiting or self._running) and time.monotonic() < deadline:
                while self._waiting and not self._alone and len(self._running) < self._slots:
                    self._start(self._waiting.popleft())
                listening = [self._alone] if self._alone else self._running
                jobs = {job.connection: job for job in listening}
                for connection in wait(list(jobs), _POLL_SECONDS):
                    self._receive(jobs[connection])
                self._check_limits()
                if not self._alone and (ready := [job for job in self._running if job.ready]):
                    self._give_turn(ready[0])
        finally:
            for job in self._running:
                job.process.kill()
            signal.signal(signal.SIGTERM, before)

    def _start(self, job: _Job) -> None:
        job.connection, far_end = self._context.Pipe()
        job.last_call = self._context.RawValue("d", 0)
        arguments = (far_end, job.last_call, job.function, job.arguments)
        job.process = self._context.Process(target=_work, args=arguments, daemon=True)
        job.process.start()
        far_end.close()
        job.deadline = time.monotonic() + _UNTIMED_LIMIT
        self._running.append(job)

    def _receive(self, job: _Job) -> None:
        try:
            message = job.connection.recv()
        except (EOFError, ConnectionError):
            job.process.join()
            message = {"error": f"crashed with status {job.process.exitcode}"}
        if message == "ready":
            job.ready = True
        elif message == "timed":
            self._end_turn()
        else:
            self._finish(job, message)

    def _check_limits(self) -> None:
        now = time.monotonic()
        if self._alone:
            if now - self._alone.last_call.value > self._limit:
                self._finish(
                    self._alone, {"error": f"over {self._limit:g} s", "limit": self._limit}
                )
            return
        for job in [job for job in self._running if not job.ready and now > job.deadline]:
            self._finish(job, {"error": f"not ready after {_UNTIMED_LIMIT:g} s"})

    def _give_turn(self, job: _Job) -> None:
        self._alone, job.ready = job, False
        self._signal_others(signal.SIGSTOP)
        self._paused = job.last_call.value = time.monotonic()
        job.deadline = self._paused + _UNTIMED_LIMIT
        with suppress(ConnectionError):  # Its end is noticed at the next read.
            job.connection.send("go")

    def _end_turn(self) -> None:
        for job in self._running:
            job.deadline += time.monotonic() - self._paused
        self._signal_others(signal.SIGCONT)
        self._alone = None

    def _signal_others(self, number: int) -> None:
        for job in self._running:
            if job is not self._alone and job.process.is_alive():
                with suppress(ProcessLookupError):
                    os.kill(job.process.pid, number)

    def _finish(self, job: _Job, outcome: Outcome) -> None:
        job.process.kill()
        job.connection.close()
        self._running.remove(job)
        if job is self._alone:
            self._end_turn()
        job.then(outcome)


def _work(
    connection: Connection,
    last_call: Any,
    function: Callable[..., Outcome],
    arguments: tuple[Any, ...],
) -> None:
    try:
        outcome = function(Turn(connection, last_call), *arguments)
    except Exception as error:
        outcome = {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
    connection.send(outcome)
