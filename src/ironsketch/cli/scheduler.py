"""What the commands that take --scheduler share."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ironsketch.cli.options import DataOptions

if TYPE_CHECKING:
    from ironsketch.cluster.partitions import Partitions
    from ironsketch.readers.batch import Layout

Scheduler = Annotated[
    str | None, Parameter(help="Run on the Dask cluster at this address, such as tcp://127.0.0.1:8786.")
]


def partitions(paths: list[Path], reading: DataOptions, layout: "Layout | None" = None) -> "Partitions":
    from ironsketch.cluster.partitions import file_partitions
    from ironsketch.readers.options import ReadOptions

    return file_partitions(paths, ReadOptions(**asdict(reading), layout=layout))
