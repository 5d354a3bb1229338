"""A pipeline's score as a sum of branches, each a run of steps with weights on what it puts out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from ironsketch.errors import InputError
from ironsketch.interop.affine import Affine, name_of, pull_back
from ironsketch.interop.decisions import Decision
from ironsketch.interop.running import ROUTERS, Select, Steps, numbers, routes, run
from ironsketch.interop.tfidf import text_steps
from ironsketch.interop.tracing import Output, Shape, Tracer, read_with_gaps


@dataclass(frozen=True, eq=False)
class Branch:
    steps: Steps
    score: Affine  # of the outputs, with no bias
    outputs: list[Output]

    @cached_property
    def places(self) -> dict[Output, np.ndarray]:
        """Where each kind of output is."""
        if self.outputs.count(self.outputs[0]) == len(self.outputs):  # a hasher has a million
            return {self.outputs[0]: np.arange(len(self.outputs))}
        found = defaultdict(list)
        for at, output in enumerate(self.outputs):
            found[output].append(at)
        return {output: np.array(places) for output, places in found.items()}

    @cached_property
    def weighted(self) -> dict[Output, np.ndarray]:
        """The same for the kinds that move the score."""
        return {output: at for output, at in self.places.items() if self.score.weight_sizes[:, at].any()}

    def reading(self, columns: Collection[str]) -> np.ndarray:
        """The places of the outputs that depend on these columns alone."""
        places = [at for output, at in self.weighted.items() if all(column in columns for column in output.columns)]
        return np.concatenate([np.zeros(0, np.int64), *places])

    def adds(self, X: Any, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What some outputs add to the score of each row, and the size of those terms."""
        out = numbers(self.steps, X)[:, places].astype(np.float64)
        return out @ self.score.weights[:, places].T, abs(out) @ self.score.weight_sizes[:, places].T


def affine_tail(steps: Steps, score: Affine) -> tuple[Steps, Affine]:
    """The steps up to the last that is not affine, and the score of what they put out."""
    while steps and (earlier := pull_back(score, steps[-1])) is not None:
        steps, score = steps[:-1], earlier
    return steps, score


class Unwinder:
    """Takes a pipeline apart from its end."""

    def __init__(self, decision: Decision, tracer: Tracer) -> None:
        self.decision, self.tracer = decision, tracer
        self.constant = decision.parts[0][1].part(slice(0))  # the bias, and what bounds rounding
        runs = (found for steps, score in decision.parts for found in self._runs(steps, score))
        self.branches = [self._branch(steps, score) for steps, score in _merged(runs)]

    def _runs(self, steps: Steps, score: Affine) -> Iterator[tuple[Steps, Affine]]:
        """Runs of steps that end in neither an affine step nor a router, each with weights on its outputs."""
        steps, score = affine_tail(steps, score)
        self.constant = self.constant._replace(
            bias=self.constant.bias + score.bias,
            bias_sizes=self.constant.bias_sizes + score.bias_sizes,
            terms=max(self.constant.terms, score.terms),
            is_single=self.constant.is_single or score.is_single,
        )
        if steps and name_of(steps[-1]) in ROUTERS:
            for own, places, factor in routes(steps[-1], run(steps[:-1], self.tracer.sample)):
                yield from self._runs((*steps[:-1], *own), score.part(places).scaled(factor))
        else:
            yield steps, score.part(slice(None))

    def _branch(self, steps: Steps, score: Affine) -> Branch:
        steps = _with_presence(steps)
        chosen = sum(isinstance(step, Select) for step in steps[:1])
        # A vectorizer's reading takes in the steps that weight its counts.
        is_text = len(text_steps(list(steps[chosen:]))) == len(steps) - chosen
        outputs = self.tracer.outputs(steps[: chosen + 1] if is_text else steps)
        if len(outputs) != score.weights.shape[1]:
            raise InputError(f"X has {len(outputs)} features, but the model expects {score.weights.shape[1]}.")
        if not is_text and any(output.shape is Shape.TEXT for output in set(outputs)):
            fault = "The text has no proof: its vectorizer is not the first step that reads it."
            outputs = [one._replace(fault=fault) if one.shape is Shape.TEXT else one for one in outputs]
        if self.decision.fills_gaps:
            outputs = read_with_gaps(outputs, self.decision.classifier)
        if (steps[chosen:] and numbers(steps, self.tracer.sample).dtype == np.float32) or _counts_in_singles(steps):
            self.constant = self.constant._replace(is_single=True)
        return Branch(steps, score, outputs)


def _merged(runs: Iterable[tuple[Steps, Affine]]) -> Iterable[tuple[Steps, Affine]]:
    """Each run of steps once. The classes of a OneVsRestClassifier share all that come before it."""
    found: dict[tuple[Any, ...], tuple[Steps, Affine]] = {}
    for steps, score in runs:
        key = tuple(str(step.places) if isinstance(step, Select) else id(step) for step in steps)
        found[key] = steps, found[key][1].plus_weights(score) if key in found else score
    return found.values()


def _counts_in_singles(steps: Steps) -> bool:
    return any(np.dtype(step.dtype) == np.float32 for step in steps if text_steps([step]))


def _with_presence(steps: Steps) -> Steps:
    """Counts that are then compared with 0, as in `BernoulliNB`, are those of a vectorizer with binary=True."""
    names = list(map(name_of, steps[-2:]))
    if names not in (["CountVectorizer", "Binarizer"], ["TfidfVectorizer", "Binarizer"]) or steps[-1].threshold != 0:
        return steps
    given = steps[-2]
    idf = getattr(given, "idf_", np.ones(1))
    if np.dtype(given.dtype).itemsize < 4 or not (np.isfinite(idf) & (idf > 0)).all():  # small counts overflow
        return steps
    vectorizer = CountVectorizer()
    vectorizer.set_params(**{name: getattr(given, name) for name in vectorizer.get_params()})
    vectorizer.vocabulary_, vectorizer.fixed_vocabulary_ = given.vocabulary_, given.fixed_vocabulary_
    vectorizer.binary = True
    return (*steps[:-2], vectorizer)
