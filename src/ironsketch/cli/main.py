"""The entry point: the commands, and how a run ends.

Nothing slow is imported at the top, where Ctrl-C or a broken library would end in Python's own traceback and status.
"""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from ironsketch import __version__
from ironsketch.cli.output import announce_compiling, complain
from ironsketch.errors import InputError

# Each is the function of that name in the module of that name. It returns None, or 1 for a missed gate.
COMMANDS = (
    "train",
    "predict",
    "evaluate",
    "threshold",
    "inspect",
    "audit",
    "export",
    "sweep",
    "geometry",
    "reproduce",
    "samples",
    "warm",
)
REFUSED, CRASHED, INTERRUPTED = 2, 3, 130
_interrupts: list[int] = []  # the signals that have come


def main(arguments: Sequence[str]) -> int:
    """Run a command. Return 0 if done, 1 if a gate was missed, 2 for bad input or usage, and 3 for any other error."""
    return _status_of(lambda: _dispatch(arguments))


def run() -> int:
    """`main` for a process of its own, in which start-up is most of a small job."""

    def work() -> int | None:
        _set_up_process()
        return _dispatch(sys.argv[1:])

    ended: list[int] = []
    atexit.register(_leave, ended)  # before any library's handler, so that it runs after them
    status = _status_of(work)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ended.append(status)
    return status


def _leave(statuses: list[int]) -> None:
    """Once threads and exit handlers are done, Python would only spend time on freeing what the imports made."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    if statuses:
        os._exit(statuses[0])


def _status_of(work: Callable[[], int | None]) -> int:
    status = 0
    try:
        from ironsketch.atomic import blamed_on

        with warnings.catch_warnings(), blamed_on("standard output"):  # every other file names itself
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            status = work() or 0
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        pass
    except (InputError, OSError, MemoryError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        complain(cause or "out of memory")
        return REFUSED
    except Exception as error:
        if _interrupts:  # a library that is stopped while it loads reports an ImportError
            return INTERRUPTED
        with suppress(OSError):
            sys.excepthook(type(error), error, error.__traceback__)
        complain("stopped by an unexpected error. This is a fault in ironsketch or its installation, not a verdict.")
        return CRASHED
    return status


def _dispatch(arguments: Sequence[str]) -> int | None:
    from cyclopts import App, CycloptsError, Parameter

    app = App(
        name="ironsketch",
        help="Train linear classifiers that fit a memory budget, prove what an attacker can do to them, "
        "and harden them.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    named = [name for name in arguments[:1] if name in COMMANDS]
    for place, name in enumerate(named or COMMANDS):
        app.command(getattr(import_module(f"ironsketch.cli.{name}"), name), sort_key=place)
    try:
        return app(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from None
    except SystemExit as error:  # a library's way to give up, whose status 1 would pass for a missed gate
        if error.code:
            raise RuntimeError(f"A library ended the run with status {error.code}.") from error
        return None


def _set_up_process() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _end_if_interrupted
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # idle threads spin for 2**20 cycles, not for 2**26 or more
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a word that the terminal's encoding lacks
    if sys.stderr.isatty() and len(sys.argv) > 2 and not {"--help", "-h"} & set(sys.argv):
        announce_compiling()


def _interrupt(number: int, _: Any) -> None:
    _interrupts.append(number)
    raise KeyboardInterrupt


def _end_if_interrupted(unraisable: Any) -> None:
    """Ctrl-C in a callback, of which imports and compiling run many, would be printed and then ignored."""
    if unraisable.exc_type is KeyboardInterrupt:
        os._exit(INTERRUPTED)
    sys.__unraisablehook__(unraisable)
