"""The jobs that start in Python: our estimators on arrays, and audits of scikit-learn's models."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import ironsketch
from ironsketch.errors import InputError
from ironsketch.kinds.table import KINDS
from ironsketch.spectral.eigen import _chebyshev_step
from ironsketch.warming.commands import CommandJob, Main, threats_on
from ironsketch.warming.inputs import INPUTS, Input, class_codes, numbers, texts

_LAYOUTS: tuple[Any, ...] = (np.ascontiguousarray, np.asfortranarray, scipy.sparse.csr_array)
_QUICK = {"epochs": 2, "n_members": 3, "n_prototypes": 4, "random_state": 0}


@dataclass(frozen=True)
class EstimatorJob:
    name: str
    estimator: str
    dtype: type

    def run(self, main: Main) -> None:
        estimator, threat = getattr(ironsketch, self.estimator), ironsketch.Linf(1)
        takes = estimator().get_params()
        quick = {name: value for name, value in _QUICK.items() if name in takes}
        hardenings = [{}, {"threat": threat}] if "threat" in takes else [{}]
        for y in map(class_codes, (2, 3)):
            for X in (layout(numbers(y).astype(self.dtype)) for layout in _LAYOUTS):
                for hardening in hardenings:
                    with suppress(InputError):
                        model = estimator(**quick, **hardening).fit(X, y)
                        model.predict(X)
                        ironsketch.certify(model, X[:12], y[:12], threat)
                        ironsketch.attack(model, X[:12], y[:12], threat)


@dataclass(frozen=True)
class PipelineJob:
    name: str
    input: Input
    classes: int
    pipeline: Any

    def run(self, main: Main) -> None:
        audits = [f"audit model.pkl TEST --trust-pickle --threat {threat}" for threat in threats_on(self.input)]
        commands = ("evaluate model.pkl TEST --trust-pickle", f"{audits[0]} --train TRAIN", *audits[1:])
        y = class_codes(self.classes)
        self.pipeline.fit(texts(y) if self.input.has_text else numbers(y), y)
        Path("model.pkl").write_bytes(pickle.dumps(self.pipeline))
        CommandJob(self.name, self.input, self.classes, (commands,)).run(main)


class EigensolverJob:
    """No small graph is sure to need the eigensolver's float64 steps, so this takes one directly."""

    name = "the eigensolver in float64"

    def run(self, main: Main) -> None:
        _chebyshev_step(np.arange(2, dtype=np.int64), np.zeros(1, np.int64), np.ones(1), *np.ones((2, 1, 16)))


def in_memory_jobs() -> Iterator[EstimatorJob | PipelineJob | EigensolverJob]:
    yield EigensolverJob()
    for data in INPUTS:
        if data.file in ("text.csv", "float32.npz", "float64.npz"):
            for number, pipeline in enumerate(_pipelines(data)):
                for classes in (2, 3) if number == 0 else (2,):
                    name = " and ".join(type(step).__name__ for step in pipeline)
                    yield PipelineJob(f"{name} on {data.file}, {classes} classes", data, classes, pipeline)
    for dtype in (np.float32, np.float64):
        for kind in KINDS.values():
            yield EstimatorJob(f"{kind.estimator} on {dtype.__name__} arrays", kind.estimator, dtype)


def _pipelines(data: Input) -> list[Any]:
    """One for each way in which a pipeline is proved, and one that can only be attacked."""
    from sklearn import feature_extraction, linear_model, pipeline, preprocessing, tree

    words = feature_extraction.text
    if data.has_text:
        steps = [words.TfidfVectorizer(), words.CountVectorizer(), words.HashingVectorizer(n_features=64)]
    else:
        steps = [preprocessing.StandardScaler(), preprocessing.SplineTransformer(), preprocessing.KBinsDiscretizer(3)]
    linear = [pipeline.make_pipeline(step, linear_model.LogisticRegression()) for step in steps]
    return [*linear, pipeline.make_pipeline(steps[0], tree.DecisionTreeClassifier(max_depth=2, random_state=0))]
