"""ironsketch geometry"""

import textwrap
from pathlib import Path

from ironsketch.atomic import PAGE, check_output
from ironsketch.cli.options import DEFAULT_DATA, NO_THREAT, DataOptions, DataPaths, Json, Seed, ThreatOptions
from ironsketch.cli.output import printable, progress, show


def geometry(
    data: DataPaths,
    /,
    *,
    report: Path | None = None,
    seed: Seed = 0,
    json: Json = False,
    attacker: ThreatOptions = NO_THREAT,
    reading: DataOptions = DEFAULT_DATA,
) -> None:
    """Measure how robust any model on this data can be.

    Args:
        report: Write an HTML report to this file.
    """
    from ironsketch.studies.geometry.result import study_geometry

    check_output(report, PAGE, *data)
    threat = attacker.parsed()
    with progress("Measuring"):
        study = study_geometry(reading.open(data), threat, seed)
        if report:
            study.to_html(report)
    readings = (
        textwrap.fill(printable(text), 100, initial_indent=f"{name:10}", subsequent_indent=" " * 10)
        for name, text in study.readings().items()
    )
    show(study.to_dict(), json, "\n".join(readings), f"Report: {report}" if report else "")
