"""ironsketch threshold"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ironsketch.atomic import MODEL, check_output
from ironsketch.cli.options import DEFAULT_DATA, DataOptions, DataPaths, Json, ModelPath, Share
from ironsketch.cli.output import complain, progress, show, table


def threshold(
    model: ModelPath,
    data: DataPaths,
    /,
    *,
    positive: Annotated[str, Parameter(allow_leading_hyphen=True)],
    max_false_alarms: Share,
    output: Annotated[Path, Parameter(name=("--output", "-o"))],
    json: Json = False,
    reading: DataOptions = DEFAULT_DATA,
) -> None:
    """Move a model's threshold to keep a false-alarm rate, using labelled rows that it did not learn from.

    Args:
        positive: The label that raises an alarm.
        max_false_alarms: The largest share of other rows that may raise one, such as 0.005 or 0.5%.
        output: The model file to write. It may be the one that was read.
    """
    from ironsketch.model.file import load_model, save_model
    from ironsketch.training.thresholding import threshold_on_files

    check_output(output, MODEL, *data)
    loaded = load_model(model)
    with progress("Setting the threshold"):
        dataset = reading.open(data, loaded.file_layout, classes=loaded.labels.spellings)
        tuned, change = threshold_on_files(loaded, dataset, positive, max_false_alarms)
    save_model(tuned, output)
    rates = [
        (name, *("-" if rate is None else f"{rate:.2%}" for rate in change[name].values()))
        for name in ("before", "after")
    ]
    show(
        change | {"file": str(output)},
        json,
        table([(f"On {change['rows']:,} rows", f"recall of {change['positive']}", "false alarms"), *rates]),
        f"With 95% confidence, false alarms on new rows like these stay under {100 * max_false_alarms:g}%.",
        table([("file", output)]),
    )
    for warning in change["warnings"]:
        complain(f"warning: {warning}")
