"""The records that a model file can hold. The keys here are the format, so the code is free to be renamed."""

import dataclasses
from typing import Any

import numpy as np

from ironsketch.features.featurizer import Positional, Tabular
from ironsketch.features.labels import Labels
from ironsketch.model.calibration import Calibration
from ironsketch.model.members import Members
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.points import Points
from ironsketch.model.usage import Usage
from ironsketch.model.weights import Quantised
from ironsketch.rbf.model import RBFModel
from ironsketch.rbf.space import Space
from ironsketch.readers.batch import Layout
from ironsketch.sgd.active import ActiveSet
from ironsketch.sgd.learner import Learner
from ironsketch.sgd.loop import SGDConfig, SGDState
from ironsketch.sgd.scaling import Scaler
from ironsketch.sgd.sketch import Sketch
from ironsketch.sgd.vector import Vector
from ironsketch.spectral.voters import Voters

RECORDS: dict[str, type] = {
    "Model": Model,
    "Layout": Layout,
    "Positional": Positional,
    "Tabular": Tabular,
    "Labels": Labels,
    "Names": Names,
    "Usage": Usage,
    "Learner": Learner,
    "Progress": SGDState,
    "Update": SGDConfig,
    "Scaler": Scaler,
    "Vector": Vector,
    "Sketch": Sketch,
    "ActiveSet": ActiveSet,
    "Quantised": Quantised,
    "Points": Points,
    "Members": Members,
    "Voters": Voters,
    "Calibration": Calibration,
    "KernelMachine": RBFModel,
    "Space": Space,
}
RECORD_KEYS = {record: key for key, record in RECORDS.items()}
# A field's key is its name, unless listed here. The golden files fail to open if a renamed field is not.
_FIELD_KEYS: dict[type, dict[str, str]] = {
    Learner: {"state": "progress", "config": "update"},
    SGDState: {"scalars": "gauges"},
}


def fields_by_key(record: Any) -> dict[str, Any]:
    """The fields to save. One that is empty, as it is by default, is left out to keep a small model's file small."""
    names = getattr(record, "_fields", None) or [
        field.name for field in dataclasses.fields(record) if not _is_unused(field, getattr(record, field.name))
    ]
    keys = _FIELD_KEYS.get(type(record), {})
    return {keys.get(name, name): getattr(record, name) for name in names}


def _is_unused(field: dataclasses.Field, value: Any) -> bool:
    default: Any = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    if type(value) is not type(default):
        return False
    if type(value) in (Names, Space, Usage):
        return not fields_by_key(value)
    if isinstance(value, np.ndarray):
        return not value.size and (value.shape, value.dtype) == (default.shape, default.dtype)
    return not value and not default


def build_record(key: str, fields: dict[str, Any]) -> Any:
    names = {saved: name for name, saved in _FIELD_KEYS.get(RECORDS[key], {}).items()}
    return RECORDS[key](**{names.get(saved, saved): value for saved, value in fields.items()})
