"""ironsketch predict"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ironsketch.atomic import atomic_file, check_output, predictions_of
from ironsketch.cli.options import DEFAULT_DATA, DataOptions, DataPaths, ModelPath
from ironsketch.cli.output import progress


def predict(
    model: ModelPath,
    data: DataPaths,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None,
    scores: bool = False,
    reading: DataOptions = DEFAULT_DATA,
) -> None:
    """Print one label a line.

    Args:
        output: Write to this file in place of standard output.
        scores: Put the score after the label, with a tab between; one for each class if there are more than two.
    """
    import numpy as np

    from ironsketch.features.inputs import check_inputs
    from ironsketch.model.file import load_model
    from ironsketch.model.linear import decide
    from ironsketch.threads import read_ahead

    loaded = load_model(model)
    spellings = np.array([" ".join(label.splitlines()) for label in loaded.labels.spellings], object)
    kind = predictions_of(spellings, rf"(?:\t[-+.e0-9]+){{{loaded.labels.outputs}}}")
    check_output(output, kind, model, *data)
    display = progress("Predicting") if output or not sys.stdout.isatty() else nullcontext(lambda rows: None)
    with atomic_file(output, kind) if output else nullcontext(sys.stdout.buffer) as file, display as advance:
        dataset = reading.open(data, loaded.file_layout, labelled=False, classes=loaded.labels.spellings)
        for batch in read_ahead(dataset.batches()):
            values = loaded.score.values(loaded.features.encode(check_inputs(batch.X)))
            lines = spellings[decide(values)].tolist()
            if scores:
                line = "%s" + "\t%.9g" * values.shape[1]
                lines = [line % row for row in zip(lines, *values.T.tolist(), strict=True)]
            file.write(("\n".join(lines) + "\n").encode())
            advance(len(lines))
