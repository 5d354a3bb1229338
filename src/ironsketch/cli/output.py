"""What commands print."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any


def printable(text: object) -> str:
    """Text from a user's file, with nothing in it that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells
    )


def show(summary: dict[str, Any], as_json: bool, *paragraphs: str) -> None:
    """Print a result. If the reader has gone the command goes on, since its gates still decide the status."""
    with suppress(BrokenPipeError):
        print(json.dumps(summary, indent=2) if as_json else "\n\n".join(filter(None, paragraphs)), flush=True)


def complain(message: str) -> None:
    """One plain line on standard error. Failing to write it never changes the status."""
    with suppress(OSError):
        print(f"ironsketch: {printable(' '.join(message.splitlines()))}", file=sys.stderr)


@contextmanager
def progress(activity: str, unit: str = "rows") -> Iterator[Callable[[int], None]]:
    """On a terminal, show the activity and count the rows reported to the function that this yields."""
    if not sys.stderr.isatty():
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description} {task.fields[rows]}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task(activity, total=None, rows="")

        def advance(rows: int) -> None:
            display.update(task, advance=rows, rows=f"{display.tasks[0].completed + rows:,.0f} {unit}")

        yield advance


def announce_compiling() -> None:
    """Say so when Numba first compiles anything, since that is a wait of seconds."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                print("Compiling for this machine. Later runs skip this wait.", file=sys.stderr)

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Notice())
