"""Threads and progress for long work."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from queue import Queue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]
"""Given a label and a total in bytes, shows a task for as long as its context lasts."""


def _silent(_label: str, _total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda _count: None)


_display: Display = _silent


def show_progress(display: Display | None) -> None:
    """Report long work to `display`, or to nobody."""
    global _display
    _display = display or _silent


class _AbandonedError(Exception):
    """Ends a worker thread whose task was interrupted."""


@contextmanager
def task(label: str, total: int) -> Iterator[Advance]:
    """A task to advance as bytes pass. Once it has ended, advancing it stops the worker that tried."""
    ended = False
    with _display(label, total) as shown:

        def advance(count: int) -> None:
            if ended:
                raise _AbandonedError
            shown(count)

        try:
            yield advance
        finally:
            ended = True


def parallel(function: Callable[[Item], Result], items: Iterable[Item], threads: int = CORES) -> list[Result]:
    """`function` of each item, in order. The first failure is raised, and no further item is started."""
    pending = list(items)
    if len(pending) < 2 or threads < 2:
        return [function(item) for item in pending]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    queue = enumerate(pending)

    def work() -> None:
        try:
            for number, item in queue:
                if failures:
                    return
                results[number] = function(item)
        except BaseException as failure:
            failures.append(failure)

    # Unlike an executor's, daemon threads let Ctrl-C end the process during a long read.
    workers = [threading.Thread(target=work, daemon=True) for _ in range(min(threads, len(pending)))]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    except BaseException as interruption:
        failures.append(interruption)
        raise
    if failures:
        raise failures[0]
    return [results[number] for number in range(len(pending))]


class Pipe:
    """Feeds chunks, in order, to a function on its own thread. Leaving the `with` block waits for it."""

    def __init__(self, consume: Callable[[bytes], object]) -> None:
        self._consume = consume
        self._queue: Queue[bytes | None] = Queue(8)
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=self._drain, daemon=True)

    def __enter__(self) -> Callable[[bytes], None]:
        self._thread.start()
        return self._feed

    def __exit__(self, failed: object, *_: object) -> None:
        self._queue.put(None)
        self._thread.join()
        if self._failure and not failed:
            raise self._failure

    def _feed(self, chunk: bytes) -> None:
        if self._failure:
            raise self._failure
        self._queue.put(chunk)

    def _drain(self) -> None:
        while (chunk := self._queue.get()) is not None:
            if not self._failure:
                try:
                    self._consume(chunk)
                except BaseException as failure:
                    self._failure = failure
