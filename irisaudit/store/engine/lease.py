"""Takes turns on a DuckDB file, which only one process may have open.

A process keeps its connection while it is busy, and lets go when it is idle or another process queues.
Its threads share the connection through cursors of their own.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from duckdb import DuckDBPyConnection as Connection
from filelock import FileLock, Timeout

from irisaudit.core.errors import IrisauditError

IDLE_SECONDS = 1.0
SHORTEST_TURN_SECONDS = 0.02
# The app keeps its turn this long while people keep it busy, so that a page's many queries wait for one handover.
PREFERRED_TURN_SECONDS = 0.5
LULL_SECONDS = 0.05
POLL_SECONDS = 0.004


def patience() -> float:
    """How many seconds to wait for a turn."""
    text = os.environ.get("IRISAUDIT_LOCK_TIMEOUT", "60")
    try:
        return float(text)
    except ValueError:
        raise IrisauditError(f"IRISAUDIT_LOCK_TIMEOUT is {text!r}; set it to a number of seconds.") from None


def is_held(lock_file: Path) -> bool:
    """Whether a living process holds the lock. The system frees a dead one's."""
    if not lock_file.exists():  # trying the lock would create it, even in a folder that is being deleted
        return False
    try:
        with FileLock(lock_file, timeout=0):
            return False
    except Timeout:
        return True


class Lease:
    """This process's claim on one study file."""

    def __init__(self, study: Path, folder: Path, connect: Callable[[], Connection]) -> None:
        self._study = study
        self._connect = connect
        self._turn = FileLock(folder / "turn.lock", thread_local=False)
        # Whoever waits holds the queue lock: it signals the holder, and stops the holder from cutting back in.
        self._queue_file = folder / "queue.lock"
        self._holder_file = folder / "holder.pid"
        self._state = threading.Condition()
        self._connection: Connection | None = None
        self.is_preferred = False
        self._turns = 0
        self._users = 0
        self._closing = False
        self._last_used = 0.0

    @contextmanager
    def cursor(self) -> Iterator[Connection]:
        """A cursor for the calling thread. Never hold it across a model call or other slow work."""
        connection = self._enter()
        try:
            with connection.cursor() as cursor:
                yield cursor
        finally:
            with self._state:
                self._users -= 1
                self._last_used = time.monotonic()
                self._state.notify_all()

    @contextmanager
    def closed_file(self) -> Iterator[None]:
        """Hold the turn with the file closed, to create, copy or delete it."""
        deadline = time.monotonic() + patience()
        with self._state:
            self._drain()
            self._take_turn(deadline)
            try:
                yield
            finally:
                self._turn.release()

    def release(self) -> None:
        """Close the file once the threads that use it are done."""
        with self._state:
            self._drain()

    def _enter(self) -> Connection:
        deadline = time.monotonic() + patience()
        with self._state:
            if not self._state.wait_for(lambda: not self._closing, deadline - time.monotonic()):
                raise self._busy()
            if self._connection is None:
                self._take_turn(deadline)
                try:
                    self._connection = self._connect()
                except BaseException:
                    self._turn.release()
                    raise
                self._turns += 1
                threading.Thread(target=self._watch, args=(self._turns,), daemon=True).start()
            self._users += 1
            return self._connection

    def _take_turn(self, deadline: float) -> None:
        def left() -> float:
            return max(0.0, deadline - time.monotonic())

        try:
            with FileLock(self._queue_file).acquire(timeout=left(), poll_interval=POLL_SECONDS):
                self._turn.acquire(timeout=left(), poll_interval=POLL_SECONDS)
        except Timeout:
            raise self._busy() from None
        with suppress(OSError):  # only a hint for the message below; a full disk must not stop reading
            self._holder_file.write_text(str(os.getpid()))

    def _busy(self) -> IrisauditError:
        pid = self._holder_file.read_text() if self._holder_file.exists() else "unknown"
        return IrisauditError(
            f"{self._study.name} has been locked by process {pid} for over {patience():g} s. "
            "Let it finish or stop it, or raise IRISAUDIT_LOCK_TIMEOUT (seconds)."
        )

    def _watch(self, turn: int) -> None:
        # This thread keeps no reference to the connection: freeing one while Python exits would abort the process.
        def lasts() -> bool:
            return self._turns == turn and self._connection is not None

        began, queued = time.monotonic(), 0.0
        time.sleep(SHORTEST_TURN_SECONDS)
        while lasts():
            now = time.monotonic()
            unused = 0 if self._users else now - self._last_used
            queued = (queued or now) if self._someone_queues() else 0.0
            # Closing makes new work wait for the work under way, so the app looks for a moment without any.
            is_busy = (unused < LULL_SECONDS and now - began < PREFERRED_TURN_SECONDS) or (
                self._users > 0 and now - queued < PREFERRED_TURN_SECONDS
            )
            if unused > IDLE_SECONDS or (queued and not (self.is_preferred and is_busy)):
                with self._state:
                    if lasts():
                        self._drain()
                return
            time.sleep(POLL_SECONDS * 2)

    def _someone_queues(self) -> bool:
        try:
            return is_held(self._queue_file)
        except OSError:
            return True  # the folder is gone, so letting go is all that is left

    def _drain(self) -> None:
        self._state.wait_for(lambda: not self._closing)
        self._closing = True
        try:
            self._state.wait_for(lambda: self._users == 0)
            connection, self._connection = self._connection, None
            if connection is not None:
                try:
                    connection.close()
                finally:
                    self._turn.release()
        finally:
            self._closing = False
            self._state.notify_all()
