"""One cell of a sweep: a kind of model at a budget and a seed, trained, certified and kept."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ironsketch import __version__
from ironsketch.auditing.certificate import certify_scene
from ironsketch.auditing.scene import Target, scene_of
from ironsketch.data.batch import LabelColumn
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.inputs import Checked, Matrix
from ironsketch.features.labels import Labels
from ironsketch.harden.compact import CompactSettings, fit_compact
from ironsketch.model.file import load_model, save_model
from ironsketch.model.model import Model
from ironsketch.threats.catalogue import threat_to_dict
from ironsketch.threats.norms import L2, Linf
from ironsketch.threats.threat import Threat
from ironsketch.training.kernel import N_PROTOTYPES, fit_prototype_model
from ironsketch.training.online import fit_online
from ironsketch.training.points import points
from ironsketch.training.sample import with_fixed_widths
from ironsketch.training.settings import OnlineSettings

KINDS = ("wm", "awm", "hardened-awm", "compact", "prototypes")
_PROTOTYPE_SCALARS = 32  # bytes


class Split(NamedTuple):
    inputs: Checked
    codes: np.ndarray


class Cell(NamedTuple):
    kind: str
    budget: int
    seed: int


class Scores(NamedTuple):
    validation_clean: float
    validation_certified: float
    clean: float  # on the held-out rows
    certified: float
    exact: bool


class Trial(NamedTuple):
    model: Model
    scores: Scores


@dataclass(frozen=True, eq=False)
class Problem:
    """All that decides a cell's result, besides the cell."""

    train: Split
    validation: Split
    test: Split
    labels: Labels
    threat: Threat
    text: tuple[str, ...]

    @property
    def splits(self) -> tuple[Split, Split, Split]:
        return self.train, self.validation, self.test

    @cached_property
    def digest(self) -> str:
        facts = __version__, threat_to_dict(self.threat), self.text, self.labels.values, self.labels.spellings
        digest = hashlib.sha256(json.dumps(facts, default=lambda value: np.asarray(value).tolist()).encode())
        for inputs, codes in self.splits:
            arrays = [codes, *inputs.rows] if isinstance(inputs, Matrix) else [codes, _table_bytes(inputs)]
            digest.update(repr((getattr(inputs, "width", None), [(a.dtype.str, a.shape) for a in arrays])).encode())
            for array in arrays:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def _table_bytes(table: Checked) -> np.ndarray:
    import pyarrow as pa

    assert isinstance(table, pa.Table)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return np.frombuffer(sink.getvalue(), np.uint8)


def run_cell(problem: Problem, cell: Cell) -> Trial | str:
    """The trial, or the reason why this kind does not suit the data, the threat or the budget."""
    try:
        model = _fit(problem, cell)
        validation, test = (
            certify_scene(
                scene_of(
                    Target(model.score, model), inputs, LabelColumn(codes, list(model.labels.spellings)), problem.threat
                )
            )
            for inputs, codes in (problem.validation, problem.test)
        )
    except InputError as reason:
        return str(reason)
    scores = Scores(validation.clean_accuracy, validation.accuracy, test.clean_accuracy, test.accuracy, test.exact)
    return Trial(replace(model), scores)  # the copy leaves cached weights behind


def _fit(problem: Problem, cell: Cell) -> Model:
    rows, (kind, budget, seed) = (problem.train.inputs, problem.labels, problem.train.codes), cell
    if kind == "prototypes":
        return _fit_prototypes(problem, budget, seed)
    threat = None if kind in ("wm", "awm") else problem.threat
    if kind == "compact":
        return fit_compact(CompactSettings(random_state=seed, budget=budget, threat=threat, text=problem.text), *rows)
    kind = kind.removeprefix("hardened-")
    return fit_online(
        OnlineSettings(kind=kind, random_state=seed, budget=budget, threat=threat, text=problem.text), *rows
    )


def _fit_prototypes(problem: Problem, budget: int, seed: int) -> Model:
    if not isinstance(problem.threat, L2 | Linf) or problem.threat.step:
        raise UnsupportedError("Prototypes have a proof for L2 and Linf only, with no grid.")
    inputs, labels = with_fixed_widths([split.inputs for split in problem.splits])[0], problem.labels
    X, features = points(inputs)
    each = X.shape[1] + 5  # a byte a column, a coefficient and a class
    count = min((budget - features.nbytes - _PROTOTYPE_SCALARS) // each, N_PROTOTYPES)
    while count >= len(labels):
        model = fit_prototype_model(
            inputs,
            labels,
            problem.train.codes,
            n_prototypes=count,
            threat=problem.threat,
            seed=seed,
        )
        if model.nbytes <= budget:
            return model
        # Only a fit shows whether the columns need offsets, or more than a byte.
        count = count * budget // model.nbytes
    raise InputError("The budget does not hold one prototype of each class.")


class KeptCells:
    """Finished cells as model files, named by a digest of everything that decided them."""

    def __init__(self, folder: Path, problem: Problem) -> None:
        self._folder, self._digest = folder, problem.digest
        folder.mkdir(parents=True, exist_ok=True)

    def load(self, cell: Cell) -> Trial | None:
        try:
            model = load_model(self._path(cell))
        except (FileNotFoundError, InputError):  # a damaged cell is run again
            return None
        training = dict(model.training)
        key, *scores = training.pop("sweep", [None])
        return Trial(replace(model, training=training), Scores(*scores)) if key == self._key(cell) else None

    def save(self, cell: Cell, trial: Trial) -> None:
        note = {"sweep": [self._key(cell), *trial.scores]}
        save_model(replace(trial.model, training=trial.model.training | note), self._path(cell))

    def _key(self, cell: Cell) -> str:
        return hashlib.sha256(repr((self._digest, *cell)).encode()).hexdigest()

    def _path(self, cell: Cell) -> Path:
        return self._folder / f"{cell.kind}-{cell.budget}-{self._key(cell)[:24]}.isk"
