"""ironsketch geometry"""

import textwrap
from pathlib import Path

from ironsketch.atomic import PAGE, check_output
from ironsketch.cli.options import (
    DEFAULT_DATA,
    NO_THREAT,
    DataOptions,
    DataPaths,
    Json,
    Seed,
    ThreatOptions,
)
from ironsketch.cli.output import printable, progress, show

_SAMPLE_ROWS = 20_000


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
    from ironsketch.auditing.error_floor import metric_of
    from ironsketch.spectral.geometry import measure_geometry
    from ironsketch.studies.geometry.result import GeometryStudy
    from ironsketch.training.points import points
    from ironsketch.training.sample import read_sample, with_fixed_widths
    from ironsketch.validation import draw_seed

    check_output(report, PAGE, *data)
    threat = attacker.parsed()
    metric, eps = ("l2", None) if threat is None else (metric_of(threat), threat.budget)
    with progress("Measuring"):
        sample = read_sample(reading.open(data), most_rows=_SAMPLE_ROWS)
        found = measure_geometry(
            points(with_fixed_widths([sample.inputs])[0])[0], sample.codes, metric, eps, draw_seed(seed)
        )
        study = GeometryStudy(found, sample.labels.spellings, sample.total)
        if report:
            study.to_html(report)
    readings = (
        textwrap.fill(printable(text), 100, initial_indent=f"{name:10}", subsequent_indent=" " * 10)
        for name, text in study.readings().items()
    )
    show(study.to_dict(), json, "\n".join(readings), f"Report: {report}" if report else "")
