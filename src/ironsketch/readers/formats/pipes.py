"""Reading what has arrived in a pipe, without waiting for more."""

import os
import select
import stat
import time
from typing import Any, Self

_PAUSE_SECONDS = 0.002  # a writer that is silent for this long may be waiting for an answer
_LONGEST_WAIT_SECONDS = 0.05  # for more lines, once one is whole


class Pipe:
    """A pipe, socket or terminal. A fast writer's lines are gathered into blocks, which are much faster to parse."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.has_ended = False

    @classmethod
    def of(cls, file: Any) -> Self | None:
        """None if the file is on disk or in memory, where reading never waits."""
        try:
            return None if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else cls(file.fileno())
        except OSError:
            return None

    def arrived(self, stream: Any, size: int) -> bytes:
        """Up to `size` bytes of a stream that this pipe feeds. Wait for one line, or the end, and for little more."""
        pieces, deadline = [], None
        while size and (deadline is None or (time.monotonic() < deadline and self._has_more())):
            if not (piece := stream.read1(size)):
                self.has_ended = True
                break
            pieces.append(piece)
            size -= len(piece)
            if deadline is None and b"\n" in piece:
                deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        return b"".join(pieces)

    def _has_more(self) -> bool:
        return os.name == "posix" and bool(select.select([self._descriptor], [], [], _PAUSE_SECONDS)[0])
