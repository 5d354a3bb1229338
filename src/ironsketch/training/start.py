"""Setting up an untrained online model from the first rows, within its budget."""

from dataclasses import replace

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.labels import Labels
from ironsketch.model.linear import MOST_LISTED_WEIGHTS
from ironsketch.model.model import Model
from ironsketch.readers.rows import Rows
from ironsketch.sgd.active import active_set
from ironsketch.sgd.learner import Learner, Store, array_bytes, fresh_state
from ironsketch.sgd.scaling import Scaler, fit_scaler
from ironsketch.sgd.sketch import empty_sketch
from ironsketch.sgd.vector import Vector, memory_order
from ironsketch.sizes import parse_bytes
from ironsketch.training.operating_point import check_operating_point
from ironsketch.training.settings import DEFAULT_ACTIVE, DEFAULT_SIZES, MOST_CELLS, OnlineSettings, plain_settings

_FEW_IDS = 4096  # ids below this are taken for columns


def within_budget(features: Featurizer, settings: OnlineSettings) -> Featurizer:
    """The featurizer, with no more than an eighth of the budget spent on values for missing cells."""
    return features if settings.budget is None else features.with_fills_within(parse_bytes(settings.budget) // 8)


def scaler_for(rows: Rows, features: Featurizer, *, centre: bool, nbytes: int | None = None) -> Scaler:
    columns = len(features.numbers) if features.types else None
    return fit_scaler(rows, columns=columns, centre=centre, nbytes=nbytes)


def start_model(settings: OnlineSettings, features: Featurizer, labels: Labels, rows: Rows) -> Model:
    check_operating_point(settings.positive, settings.max_false_alarms, labels)
    if settings.kind == "auto":
        is_exact = _has_fixed_columns(features, rows) or (labels.outputs > 1 and _has_few_ids(rows))
        settings = replace(settings, kind="linear" if is_exact else "wm")
    budget = None if settings.budget is None else parse_bytes(settings.budget)
    scaler, state = Scaler(), fresh_state(labels.outputs)
    if settings.config.automatic:
        room = None if budget is None else budget // 2
        scaler = scaler_for(rows, features, centre=settings.fit_intercept, nbytes=room)
    overhead = scaler.nbytes + array_bytes(state) + features.nbytes
    store = _empty_store(settings, features, rows, labels.outputs, None if budget is None else budget - overhead)
    config = settings.config_for(features, labels)
    learner = Learner(store, state, config, scaler, settings.kind == "linear" and features.width is None)
    model = Model(settings.kind, features, labels, learner, plain_settings(settings))
    if budget is not None and model.nbytes > budget:
        raise InputError(f"A budget of {budget} bytes is too small: this model needs at least {model.nbytes}.")
    return model


def _has_fixed_columns(features: Featurizer, rows: Rows) -> bool:
    if features.texts:
        return False
    if features.width is not None:
        return True
    ids = getattr(rows, "ids", np.zeros(0))
    # Categories are a fixed set unless they are as many as identifiers would be.
    return len(np.unique(ids[: 2**20])) < _FEW_IDS if features.types else ids.max(initial=0) < _FEW_IDS


def _has_few_ids(rows: Rows) -> bool:
    """Whether the default sketch, of which each class would take one, would stay mostly empty."""
    return len(np.unique(getattr(rows, "ids", ()))) < DEFAULT_SIZES["wm"] // 4


def _empty_store(settings: OnlineSettings, features: Featurizer, rows: Rows, outputs: int, room: int | None) -> Store:
    def build(size: int, active: int) -> Store:
        if size * outputs > MOST_CELLS:
            raise InputError(f"A sketch of {size:,} cells for {outputs} classes is past the limit of {MOST_CELLS:,}.")
        median = settings.kind != "wm" or settings.mode == "recovery"
        sketch = empty_sketch(outputs, size, int(settings.depth), settings.random_state, median=median)
        if settings.kind == "wm":
            return sketch
        no_ids = np.zeros(0, np.uint16 if (features.width or np.inf) < 2**16 else np.uint64)
        return active_set(no_ids, np.zeros((outputs, 0)), active, sketch, predicts=settings.threat is None)

    if settings.kind == "linear":
        if features.width is None:
            return build(0, 1)
        if features.width * outputs > 2 * MOST_LISTED_WEIGHTS:
            raise InputError(f"{features.width:,} features are too many to hold exactly; use a sketch.")
        return Vector(np.zeros((outputs, features.width), order=memory_order(rows)))
    if room is None:
        default = max(DEFAULT_SIZES[settings.kind] // settings.depth, 1) * settings.depth
        return build(int(default if settings.size is None else settings.size), int(settings.active or DEFAULT_ACTIVE))

    # Under a threat only the active set predicts, so it gets all the room.
    share = 0.0 if settings.kind == "wm" else 0.3 if settings.threat is None else 1.0
    active = max(int(room * share) // (4 * outputs + 7), 1)
    active = min(active, features.width or active)
    while active > 1 and array_bytes(build(0, active)) > room * share:
        active -= 1 + active // 50
    spare = room - array_bytes(build(0, active)) - 8 * settings.depth
    width = max(spare // (4 * outputs * settings.depth), int(settings.kind == "wm"))
    return build(0 if share == 1 else int(width * settings.depth), active)
