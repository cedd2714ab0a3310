"""Ends a transaction from outside the thread that is blocked in it."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Literal, Self, TypeAlias

from reachbot._types.cancellation import on_cancel

StopReason: TypeAlias = Literal["cancelled", "timeout", "writer"]

_COMMIT_GRACE = 5.0
_CANCEL_GRACE = 0.2
_REPEAT = 0.02


class Watchdog:
    """Watches one try at a transaction, and stops it at its deadline or when its caller is cancelled."""

    def __init__(self, deadline: float) -> None:
        self.stopped: StopReason | None = None
        self.committing = False
        self._deadline = deadline
        self._changed = threading.Condition()
        self._finished = False
        self._cancel: Callable[[], object] | None = None
        self._interrupt: Callable[[], object] | None = None
        self._sockets = ExitStack()

    def __enter__(self) -> Self:
        on_cancel(lambda: self.stop("cancelled"))
        threading.Thread(target=self._watch, name="sql-watchdog", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def finish(self) -> None:
        """From now on the connection is left alone. If `stopped` is set, it must not be used again."""
        with self._changed:
            self._finished = True
            self._sockets.close()
            self._changed.notify()

    def stop(self, reason: StopReason) -> None:
        with self._changed:
            if not self._finished:
                self.stopped = self.stopped or reason
                self._changed.notify()

    def extend(self, deadline: float) -> None:
        with self._changed:
            self._deadline = deadline

    def may_end(self, *, commits: bool) -> bool:
        """Whether the work's result counts. A query that was stopped may have returned a part of it."""
        with self._changed:
            self.committing = commits and not self.stopped
            return not self.stopped

    def guard(self, interrupt: Callable[[], object]) -> None:
        """`interrupt` wakes the blocked thread. It must not block, and is repeated until the thread has finished."""
        with self._changed:
            self._interrupt = interrupt

    def guard_socket(self, descriptor: int, cancel: Callable[[], object] | None = None) -> None:
        """`cancel` asks the server to stop. Shutting the socket down then frees the thread, answered or not."""
        # A copy, since the driver may close its descriptor and another connection get that number.
        copy = self._sockets.enter_context(socket.socket(fileno=socket.dup(descriptor)))
        with self._changed:
            self._cancel, self._interrupt = cancel, lambda: copy.shutdown(socket.SHUT_RDWR)

    def _watch(self) -> None:
        with self._changed:
            while not (self._finished or self.stopped):
                if (left := self._deadline - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    self.stopped = "timeout"
            if self.committing:  # Cutting a commit short would leave its outcome unknown.
                self._changed.wait_for(lambda: self._finished, _COMMIT_GRACE)
            cancel = None if self._finished else self._cancel
        if cancel:
            cancel()
        with self._changed:
            self._changed.wait_for(lambda: self._finished, _CANCEL_GRACE if cancel else 0)
            while not self._finished:
                if self._interrupt:
                    with suppress(OSError):
                        self._interrupt()
                self._changed.wait(_REPEAT)
