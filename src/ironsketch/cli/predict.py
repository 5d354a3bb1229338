"""ironsketch predict"""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ironsketch.atomic import atomic_file, check_output, predictions_of
from ironsketch.cli.options import DEFAULT_DATA, DataOptions, DataPaths, ModelPath, Toward
from ironsketch.cli.output import complain, printable, progress
from ironsketch.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from ironsketch.model.explaining import Explained

# What would end a field or a line, or steer a terminal. Other invisible characters belong to the spelling of words.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NUMBER = r"\t[-+.e0-9]+"
_SIGNS = ("=", "+", "-", "@")
_MOST_EXPLAINED = 1_000_000


def _inert(field: str) -> str:
    return _CONTROLS.sub(lambda control: printable(control[0]), field)


def _as_text(name: str) -> str:
    """A spreadsheet would take some names for a formula, or for the start of a quotation."""
    return _inert("'" * name.startswith(_SIGNS) + " " * name.startswith('"') + name)


def _reasons(blocks: Iterable["Explained"], totals: "np.ndarray") -> Iterator[str]:
    """For each row, names and contributions that add up to its score."""
    import numpy as np

    from ironsketch.model.explaining import BASELINE

    for indptr, names, amounts in blocks:
        lengths, ends = np.diff(indptr), indptr[1:]
        scores, totals = np.split(totals, [len(ends)])
        rests = scores - np.bincount(np.repeat(np.arange(len(ends)), lengths), amounts)
        is_cut = names[ends - 1] != BASELINE
        written = np.insert(names, ends[is_cut], "(rest)").tolist()
        pairs = {name: f"\t{_as_text(name).replace('%', '%%')}\t%+.6g" for name in set(written)}
        fields = np.array(list(map(pairs.get, written)), object)
        template = "".join(np.insert(fields, np.cumsum(lengths + is_cut)[:-1], "\n").tolist())
        yield from (template % tuple(np.insert(amounts, ends[is_cut], rests[is_cut]).tolist())).split("\n")


def predict(
    model: ModelPath,
    data: DataPaths,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None,
    scores: bool = False,
    column_names: bool = False,
    tags: bool = False,
    explain: int | None = None,
    positive: Toward = None,
    reading: DataOptions = DEFAULT_DATA,
) -> None:
    """Print one line for each record, with its label. From a pipe, each line is answered as it arrives.

    Args:
        output: Write to this file in place of standard output.
        scores: Put the score after the label, with a tab between; one for each class if there are more than two.
            Of two, above 0 means the second, as in Python and C, unless you give --positive here.
        column_names: Start the output with a line that names its columns. Otherwise standard error names the scores
            of more than two classes.
        tags: Add a tab and the row's tag, for rows in Vowpal Wabbit's format.
        explain: Add this many pairs of a feature's name and what it adds to the score, largest first, and one for the
            rest of the score. Above 0 points to the positive label; with more than two, to the predicted one.
    """
    import numpy as np

    from ironsketch.features.inputs import check_inputs
    from ironsketch.model.explaining import Explainer
    from ironsketch.model.file import load_model
    from ironsketch.model.positive import favoured, positive_class, sign_toward
    from ironsketch.model.score import decide
    from ironsketch.model.watch import ColumnWatch
    from ironsketch.readers.batch import TaggedBatch
    from ironsketch.threads import read_ahead
    from ironsketch.validation import check_count

    loaded = load_model(model)
    spellings = np.array(list(map(_inert, loaded.labels.spellings)), object)
    names = ["label", *([] if not scores else spellings if len(spellings) > 2 else ["score"])]
    if explain is not None:
        check_count("--explain", explain, 1, _MOST_EXPLAINED)
    toward = positive_class(loaded, positive)
    explainer = Explainer(loaded.score, toward) if explain else None
    sign = 1 if positive is None else sign_toward(loaded.labels, toward)  # scripts rely on the sign of a score
    pairs = [f"{part}_{at + 1}" for at in range(explain + 1) for part in ("name", "contribution")] if explain else []
    fields = rf"(?:{_NUMBER}){{{loaded.labels.outputs}}}"
    tag = r"\t[^ \t\n]*"
    explained = rf"(?:{tag})?(?:\t[^\t\n]*{_NUMBER})*\t\((?:rest|baseline)\){_NUMBER}"
    kind = predictions_of(spellings, rf"(?:{fields})?(?:{explained}|{tag if tags else ''})?")
    kind = kind._replace(start=rb"(?:label(?:\t[^\n]*)?\n)?(?:%s)" % kind.start)
    check_output(output, kind, model, *data)
    display = progress("Predicting") if output or not sys.stdout.isatty() else nullcontext(lambda rows: None)
    with atomic_file(output, kind) if output else nullcontext(sys.stdout.buffer) as file, display as advance:
        dataset = reading.open(data, loaded.file_layout, labelled=False, classes=loaded.labels.spellings, tags=tags)
        if column_names:
            file.write("\t".join(names + ["tag"] * tags + pairs).encode() + b"\n")
        elif len(names) > 2:
            print(*names, sep="\t", file=sys.stderr)
        if explainer and (label := favoured(loaded.labels, toward)) is not None:
            is_opposed = scores and sign != sign_toward(loaded.labels, toward)
            opposed = f" The score has the other sign, unless you add --positive {label}." * is_opposed
            complain(f"contributions above 0 point to {label}.{opposed}")
        watch = ColumnWatch(loaded)
        # A thread that waits on a pipe cannot be stopped, so only files are read ahead.
        for batch in read_ahead(dataset.batches()) if dataset.rereadable else dataset.batches():
            inputs = watch.see(check_inputs(batch.X, gaps=loaded.features.keeps_gaps))
            values = loaded.score.of_inputs(inputs)
            lines = spellings[decide(values)].tolist()
            if scores:
                line = "%s" + "\t%.9g" * values.shape[1]
                lines = [line % row for row in zip(lines, *(sign * values.T).tolist(), strict=True)]
            if tags:
                if not isinstance(batch, TaggedBatch):
                    raise InputError("--tags goes with Vowpal Wabbit's format; these rows have none.")
                lines = [f"{line}\t{_inert(tag)}" for line, tag in zip(lines, batch.tags, strict=True)]
            if explainer:
                reasons = _reasons(explainer.blocks(inputs, explain), explainer.totals(values))
                lines = [line + more for line, more in zip(lines, reasons, strict=True)]
            file.write(("\n".join(lines) + "\n").encode())
            file.flush()
            advance(len(lines))
    watch.warn()
