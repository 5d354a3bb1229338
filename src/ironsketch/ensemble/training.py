"""Training an ensemble on rows in memory, and the parts of that which files share."""

from __future__ import annotations

import copy
import itertools
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ironsketch.ensemble.damping import WORD_RATE, damping_scaler
from ironsketch.ensemble.naming_checks import RecordKeys
from ironsketch.ensemble.partition import key_edges, member_of, row_keys
from ironsketch.ensemble.settings import EnsembleSettings, check_classes_are_common, check_notation, declared_featurizer
from ironsketch.errors import DataWarning, InputError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Matrix
from ironsketch.features.labelled import LabelledRows
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import take, to_dense, to_sparse
from ironsketch.model.members import Members, filled
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.privacy import as_saved
from ironsketch.model.usage import Usage
from ironsketch.readers.rows import Rows, SparseRows
from ironsketch.sgd.learner import Learner
from ironsketch.sgd.loop import Examples
from ironsketch.sgd.scaling import Scaler
from ironsketch.sizes import parse_bytes
from ironsketch.training.columns import check_no_new_columns
from ironsketch.training.naming import names_from
from ironsketch.training.online import learner_of, visiting_order
from ironsketch.training.settings import plain_settings
from ironsketch.training.start import scaler_for, start_model

_SCALED_COLUMN_BYTES = 14
_EMPTY_ROW = SparseRows(np.zeros(2, np.int64), np.zeros(0, np.uint64), np.zeros(0))


class Share(NamedTuple):
    """One member's rows."""

    rows: int
    totals: np.ndarray  # of the rows' weights, by class
    parts: Iterable[Examples]  # in the order of `sorted_by_content`; none is empty


def fit_ensemble(
    settings: EnsembleSettings, data: LabelledRows, *, classes_given: bool = False, has_keys: bool = False
) -> Model:
    """`has_keys` says that the rows came as dicts."""
    columns = RecordKeys(data.inputs.column_names if has_keys and not isinstance(data.inputs, Matrix) else ())
    features, labels = declared_featurizer(settings, columns.in_fixed_order(data.inputs)), data.labels
    columns.see(data.inputs)
    columns.check_are_common(features, settings.n_members)
    if not classes_given:
        check_classes_are_common(labels, np.bincount(data.codes, minlength=len(labels)), settings.n_members)
    examples = _examples(features, data)
    keys = row_keys(examples.rows, settings.random_state)
    order = sorted_by_content(keys, examples.codes, examples.weights)
    owned = np.split(order, np.searchsorted(keys[order], key_edges(settings.n_members)[1:-1]))
    parts = (taken(examples, rows) for rows in owned)
    shares = (
        Share(len(part.codes), np.bincount(part.codes, part.weights, len(labels)), [part] * bool(len(part.codes)))
        for part in parts
    )
    return as_saved(_named(train_members(settings, features, labels, shares), data))


def continue_ensemble(model: Model, data: LabelledRows) -> Model:
    """A new model that has learned these rows too."""
    if not isinstance(data.inputs, Matrix):
        check_no_new_columns(model, data.inputs.column_names)
    check_notation(model.features, data.inputs)
    return _named(learn_later_rows(model, _examples(model.features, data)), data)


def sorted_by_content(keys: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """An order that owes nothing to where the rows lay."""
    return np.lexsort((weights, codes, keys))


def taken(examples: Examples, rows: np.ndarray) -> Examples:
    return Examples(take(examples.rows, rows), examples.codes[rows], examples.weights[rows])


def train_members(settings: EnsembleSettings, features: Featurizer, labels: Labels, shares: Iterable[Share]) -> Model:
    settings = settings.for_features(features)
    untrained, scaler_room = _untrained(settings, features, labels)
    learners, fills = [], np.zeros((settings.n_members, len(features.numbers)), np.float32)
    class_weights, rows = np.ones((settings.n_members, len(labels))), []
    for number, share in enumerate(shares):
        learner, epochs = copy.deepcopy(untrained), settings.epochs_for(max(share.rows, 1))
        class_weights[number] = settings.class_weights(labels, share.totals) if share.totals.any() else 1
        for part in share.parts:
            if not learner.steps:
                fills[number] = _medians(part.rows, len(features.numbers))
                first = part._replace(rows=filled(part.rows, fills[number]))
                learner.scaler = _own_scaler(settings, features, first, scaler_room)
            order = visiting_order(settings, len(part.codes), learner.steps)
            prepared = _prepared(part, learner, fills[number], class_weights[number])
            learner.learn(prepared, np.tile(order, epochs), last_step=epochs * share.rows)
        learner.trim()
        learners.append(learner)
        rows.append(share.rows)
    if not sum(rows):
        raise InputError("There are no rows to learn from.")
    if idle := rows.count(0):
        cause = "Rows that are alike all go to one member, so use fewer members"
        warnings.warn(f"{idle:,} of the {len(rows):,} members got no row. {cause}.", DataWarning, stacklevel=2)
    members, training = Members(tuple(learners), fills, class_weights), {"rows": sum(rows), "member_rows": rows}
    return Model("ensemble", features, labels, members, plain_settings(settings), training=training, calibration=None)


def learn_later_rows(model: Model, examples: Examples) -> Model:
    """Each member takes its rows once, as they came. A row may shift where batches end, so that has no effect."""
    members = members_of(model)
    learners, counts = list(members.learners), list(model.training["member_rows"])
    owners = member_of(row_keys(examples.rows, model.settings["random_state"]), len(learners))
    order = np.argsort(owners, kind="stable")
    numbers, starts = np.unique(owners[order], return_index=True)
    for number, (start, stop) in zip(numbers.tolist(), itertools.pairwise([*starts, len(order)]), strict=True):
        learner = learners[number] = copy.deepcopy(learners[number])
        part = taken(examples, order[start:stop])
        prepared = _prepared(part, learner, members.fills[number], members.class_weights[number])
        learner.learn(prepared, np.arange(len(part.codes)))
        learner.trim()
        counts[number] += len(part.codes)
    training = {"rows": sum(counts), "member_rows": counts}
    return replace(model, predictor=replace(members, learners=tuple(learners)), training=training)


def members_of(model: Model) -> Members:
    assert isinstance(model.predictor, Members)
    return model.predictor


def _examples(features: Featurizer, data: LabelledRows) -> Examples:
    weights = np.ones(len(data.codes)) if data.weights is None else data.weights
    return Examples(features.encode(data.inputs), data.codes, weights)


def _named(model: Model, data: LabelledRows) -> Model:
    return with_names(model, names_from(model.names, model.features, members_of(model).mean, data.inputs))


def with_names(model: Model, names: Names) -> Model:
    """A vote does not split among the features, so it keeps no record of how much each one varies."""
    return replace(model, names=replace(names, usage=Usage()))


def _untrained(settings: EnsembleSettings, features: Featurizer, labels: Labels) -> tuple[Learner, int | None]:
    """A member before any row, and the bytes that it may spend on its scaler. Setting those aside makes sizes equal."""
    member, room, damps = settings.of_member(), None, settings.damps_words(features)
    if damps:
        member = replace(member, learning_rate=WORD_RATE)
    if member.budget is not None:
        budget, columns = parse_bytes(member.budget), features.number_count
        room = budget // 8 if columns is None or damps else min(budget // 2, _SCALED_COLUMN_BYTES * columns)
        spare = budget - room - 4 * len(features.numbers) - 8 * len(labels)
        member = replace(member, budget=max(spare, 1))
    try:
        return learner_of(start_model(member, features, labels, _EMPTY_ROW)), room
    except InputError as error:
        if room is None:
            raise
        raise InputError(f"Members do not fit a budget of {settings.budget}. After their scalers: {error}") from None


def _own_scaler(settings: EnsembleSettings, features: Featurizer, first: Examples, room: int | None) -> Scaler:
    if settings.damps_words(features):
        return damping_scaler(to_sparse(first.rows), first.codes, room)
    is_automatic = settings.learning_rate == "auto"
    return scaler_for(first.rows, features, centre=settings.fit_intercept, nbytes=room) if is_automatic else Scaler()


def _medians(rows: Rows, columns: int) -> Sequence[float]:
    if not columns:
        return []
    cells = np.sort(to_dense(select_features(rows, np.arange(columns, dtype=np.uint64)), columns), axis=0)
    middles, limit = cells[(~np.isnan(cells)).sum(axis=0) // 2, np.arange(columns)], np.finfo(np.float32).max
    return np.nan_to_num(middles).clip(-limit, limit)


def _prepared(part: Examples, learner: Learner, fills: np.ndarray, by_class: np.ndarray) -> Examples:
    return Examples(learner.scaler.apply(filled(part.rows, fills)), part.codes, by_class[part.codes] * part.weights)
