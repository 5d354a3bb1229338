"""The entry point: the commands, and how errors end."""

import gc
import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from ironsketch import __version__
from ironsketch.cli.audit import audit
from ironsketch.cli.export import export
from ironsketch.cli.geometry import geometry
from ironsketch.cli.inspect import inspect
from ironsketch.cli.output import announce_compiling, printable
from ironsketch.cli.predict import predict
from ironsketch.cli.reproduce import reproduce
from ironsketch.cli.sweep import sweep
from ironsketch.cli.train import train
from ironsketch.errors import InputError

COMMANDS: tuple[Callable[..., int | None], ...] = (train, predict, inspect, audit, export, sweep, geometry, reproduce)


def application() -> App:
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
    for place, command in enumerate(COMMANDS):
        app.command(command, sort_key=place)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 if done, 1 if a gate was missed, and 2 for bad input or usage."""
    try:
        status = application()(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (CycloptsError, InputError, OSError, MemoryError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print(f"ironsketch: {printable(' '.join(cause.splitlines())) or 'out of memory'}", file=sys.stderr)
        return 2
    return status or 0


def run() -> int:
    """`main` for a process of its own, in which start-up is most of a small job."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if len(sys.argv) > 2 and not {"--help", "-h"} & set(sys.argv):
        _load_numba_without_blas()
        if sys.stderr.isatty():
            announce_compiling()
    status = main()
    gc.freeze()  # the exit need not collect them either
    return status


def _load_numba_without_blas() -> None:
    """Numba imports SciPy's linear algebra, a seventh of a second, just to see if it is there. No kernel uses it."""
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    try:
        import numba.np.arraymath  # noqa: F401
    finally:
        del sys.modules["scipy.linalg"]
