"""Setting a saved model's threshold from files, and saying what that changed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ironsketch.model.model import Model
from ironsketch.model.score import decide
from ironsketch.readers.dataset import Dataset
from ironsketch.training.held_out import rows_wanted
from ironsketch.training.operating_point import check_rate, shift_between, shiftable, with_threshold
from ironsketch.training.sample import MOST_ROWS, read_sample
from ironsketch.training.tally import may_have_learned

_POOR_RECALL = 0.05


def threshold_on_files(
    model: Model, dataset: Dataset, positive: Any, max_false_alarms: float
) -> tuple[Model, dict[str, Any]]:
    """The new model, and its figures beside the old one's. A large file is sampled uniformly."""
    shiftable(model)
    code, rate = int(model.labels.codes_of([positive])[0]), check_rate(max_false_alarms)
    sample = read_sample(dataset, model.labels, most_rows=max(MOST_ROWS, rows_wanted(rate)))
    scores = model.score.of_inputs(sample.inputs)
    tuned = with_threshold(model, scores, sample.codes, positive, rate)
    after, warnings = _rates(scores + shift_between(model, tuned), sample.codes, code), []
    if may_have_learned(model, sample.total):
        warnings.append(
            f"The model learned from {sample.total:,} rows too. If these are the same rows, the limit will not hold on "
            "new ones: use other rows, or give --max-false-alarms to train."
        )
    if after["recall"] is not None and after["recall"] < _POOR_RECALL:
        warnings.append("At this limit the model catches almost nothing. Allow more false alarms.")
    return tuned, {
        "positive": model.labels.spellings[code],
        "max_false_alarms": rate,
        "rows": len(scores),
        "before": _rates(scores, sample.codes, code),
        "after": after,
        "warnings": warnings,
    }


def _rates(scores: np.ndarray, codes: np.ndarray, positive: int) -> dict[str, float | None]:
    alarms = decide(scores) == positive
    parts = {"recall": alarms[codes == positive], "false_alarms": alarms[codes != positive]}
    return {name: float(part.mean()) if len(part) else None for name, part in parts.items()}
