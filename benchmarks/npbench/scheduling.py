"""Run jobs in processes of their own, several at once, and pause the rest while one is timed."""

import multiprocessing
import os
import signal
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
_DRAIN_SECONDS = 0.03  # For the device to finish what the paused jobs had queued.
_UNTIMED_LIMIT = 120.0  # For work that is not a timed side's call, such as making inputs.


class Turn:
    """A job's link to the scheduler. Inside `with turn:` it has the machine to itself."""

    def __init__(self, connection: Connection, last_call: Any) -> None:
        self._connection, self._last_call = connection, last_call

    def restart_limit(self) -> None:
        self._last_call.value = time.monotonic()

    def has_come(self) -> bool:
        """Whether the others are paused already, because this job was slow beside them."""
        return self._connection.poll()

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
    limit: float | None
    process: Any = None
    connection: Any = None
    last_call: Any = None  # When its latest call began, or 0 before the first.
    resumed: float = 0
    ready: bool = False


class Scheduler:
    def __init__(self, jobs: int, preload: list[str]) -> None:
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(preload)
        self._slots = jobs
        self._waiting: deque[_Job] = deque()
        self._running: list[_Job] = []
        self._alone: _Job | None = None
        self._paused = 0.0  # When the others were last paused.

    def add(
        self,
        function: Callable[..., Outcome],
        arguments: tuple[Any, ...],
        then: Callable[[Outcome], None],
        limit: float | None = None,
        first: bool = True,
    ) -> None:
        """Queue `function(turn, *arguments)`, and pass its result or {"error": why} to `then`.

        A job is ended when one of its calls takes `limit` seconds with the machine to itself.
        """
        job = _Job(function, arguments, then, limit)
        (self._waiting.appendleft if first else self._waiting.append)(job)

    def run(self) -> None:
        try:
            while self._waiting or self._running:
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

    def _start(self, job: _Job) -> None:
        job.connection, far_end = self._context.Pipe()
        job.last_call = self._context.RawValue("d", 0)
        arguments = (far_end, job.last_call, job.function, job.arguments)
        job.process = self._context.Process(target=_work, args=arguments, daemon=True)
        job.process.start()
        far_end.close()
        job.resumed = time.monotonic()
        self._running.append(job)

    def _receive(self, job: _Job) -> None:
        try:
            message = job.connection.recv()
        except (EOFError, ConnectionError):
            job.process.join()
            message = {"error": f"crashed with status {job.process.exitcode}"}
        if message == "ready":
            job.ready = job is not self._alone
        elif message == "timed":
            job.limit = None
            self._end_turn()
        else:
            self._finish(job, message)

    def _check_limits(self) -> None:
        for job in [self._alone] if self._alone else list(self._running):
            limit = job.limit if job.limit and job.last_call.value else _UNTIMED_LIMIT
            if job.ready or time.monotonic() - max(job.resumed, job.last_call.value) < limit:
                continue
            if limit == job.limit and self._slots > 1 and job is not self._alone:
                job.ready = True  # The others may be what slows it: let it go on alone.
            else:
                self._finish(job, {"error": f"over {limit:g} s", "limit": limit})

    def _give_turn(self, job: _Job) -> None:
        self._alone, job.ready = job, False
        if self._signal_others(signal.SIGSTOP):
            time.sleep(_DRAIN_SECONDS)
        self._paused = job.resumed = time.monotonic()
        with suppress(ConnectionError):  # Its end is noticed at the next read.
            job.connection.send("go")

    def _end_turn(self) -> None:
        pause = time.monotonic() - self._paused
        for job in self._signal_others(signal.SIGCONT):
            job.resumed = min(time.monotonic(), max(job.resumed, job.last_call.value) + pause)
        self._alone = None

    def _signal_others(self, number: int) -> list[_Job]:
        others = [job for job in self._running if job is not self._alone]
        for job in others:
            if job.process.is_alive():
                with suppress(ProcessLookupError):
                    os.kill(job.process.pid, number)
        return others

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
