"""How robust can a model on this data be? The measurements, each with a plain reading."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ironsketch.atomic import PAGE, write_atomically
from ironsketch.auditing.error_floor import collisions_of
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Matrix, take_inputs
from ironsketch.readers.dataset import Dataset
from ironsketch.spectral.geometry import Geometry, measure_geometry
from ironsketch.studies.geometry.floor import FloorCurve, floor_curve
from ironsketch.threats.columns.threat import Columns, Rule
from ironsketch.threats.norms.threat import L2
from ironsketch.threats.threat import Threat
from ironsketch.training.points import place
from ironsketch.training.sample import read_sample, with_fixed_widths
from ironsketch.validation import draw_seed

_SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class GeometryStudy:
    geometry: Geometry
    floor: FloorCurve
    classes: tuple[str, ...]
    rows: int
    is_scaled: bool  # all but the floor is measured in spreads of the columns
    threat: Threat | None

    def readings(self) -> dict[str, str]:
        readings = {"floor": self.floor.reading(), "graph": self._graph(), "spectrum": self._spectrum()}
        return readings | {"bounds": self._bounds(), "pairs": self._pairs()}

    def to_dict(self) -> dict[str, Any]:
        found = self.geometry
        return {
            "rows": self.rows,
            "metric": found.norm,
            "eps": self.floor.budget,
            "scaled": self.is_scaled,
            "readings": self.readings(),
            "eigenvalues": found.eigenvalues.tolist(),
            "bounds": [
                {
                    "eps": bound.eps,
                    "upper": None if bound.upper.vacuous else bound.upper.value,
                    "lower": bound.lower.value,
                }
                for bound in found.bounds
            ],
            "error_floor": [
                {"eps": eps, "rate": floor.rate, "errors": floor.errors} for eps, floor in self.floor.floors.items()
            ],
            "floor_rows": self.floor.rows,
            "pairs": [
                {
                    "classes": [self.classes[pair.first], self.classes[pair.second]],
                    "second_eigenvalue": pair.second_eigenvalue,
                    "mean_distance": pair.mean_distance,
                }
                for pair in found.pairs
            ],
        }

    def to_html(self, path: str | Path) -> None:
        from ironsketch.studies.geometry.page import geometry_page

        page = geometry_page(self.geometry, self.floor, self.classes, self._attacker(), self.to_dict())
        write_atomically(path, page, PAGE)

    def _attacker(self) -> str:
        if self.threat is None:
            return ""
        classes = " or ".join(map(str, self.threat.attackers or ()))
        return f"{f'A row of class {classes}' if classes else 'Any row'} may {self.threat.describe()}."

    def _graph(self) -> str:
        found = self.geometry
        if found.n_graph_components > 1:
            return (
                f"The graph falls into {found.n_graph_components} pieces, so the second eigenvector only tells pieces "
                "apart."
            )
        if found.sample_codes is None:
            return "The graph is connected, and the second eigenvector cuts it where it is thinnest."
        codes, sizes = found.sample_codes, np.maximum(np.bincount(found.sample_codes), 1)
        explained = np.var((np.bincount(codes, found.second_eigenvector) / sizes)[codes]) / np.var(
            found.second_eigenvector
        )
        meaning = (
            "so the data's own shape follows the labels"
            if explained > 0.5
            else "so the data's main split is not the labels'"
        )
        return (
            f"The second eigenvector never sees a label, and the classes explain {explained:.0%} of its variance, "
            f"{meaning}."
        )

    def _spectrum(self) -> str:
        values = self.geometry.eigenvalues
        gaps = np.diff(values, prepend=0)
        if len(values) < 3 or gaps[1:].max() < 3 * np.median(gaps):
            return (
                f"The second eigenvalue is {values[0]:.3g}, and the rest rise with no marked gap: the rows form no "
                "sharp clusters."
            )
        below = int(gaps[1:].argmax()) + 2
        return (
            f"The second eigenvalue is {values[0]:.3g}. The widest gap follows eigenvalue {below}, which suggests "
            f"{below} clusters."
        )

    def _bounds(self) -> str:
        bounds = self.geometry.bounds
        stable, shaken = [b for b in bounds if not b.upper.vacuous], [b for b in bounds if not b.lower.vacuous]
        upper = "The upper bound says nothing at these budgets."
        if stable:
            upper = (
                f"The spectral feature provably moves at most {stable[-1].upper.value:.2g} at budget "
                f"{stable[-1].eps:.4g}; beyond that the bound says nothing."
            )
        upper = "Budgets here are in spreads of the columns, not the attacker's units. " * self.is_scaled + upper
        if not shaken:
            return f"{upper} The lower bound rules out no robust feature at these budgets."
        return (
            f"{upper} From budget {shaken[0].eps:.4g}, every feature can be moved, by at least "
            f"{shaken[0].lower.value:.2g}."
        )

    def _pairs(self) -> str:
        pairs = self.geometry.pairs
        named = [f"{self.classes[pair.first]} and {self.classes[pair.second]}" for pair in pairs]
        if len(pairs) < 2:
            return (
                "There is one pair of classes, so nothing to rank." if pairs else "The classes are too small to rank."
            )
        return (
            f"The most fragile pair is likely {named[0]}, and the sturdiest {named[-1]}. This is a tendency, not a "
            "guarantee."
        )


def study_geometry(dataset: Dataset, threat: Threat | None, seed: int | None) -> GeometryStudy:
    """Measure a sample of the rows: the graph as the spectral models build it, and the floor in the threat's units."""
    sample, seed = read_sample(dataset, most_rows=_SAMPLE_ROWS), draw_seed(seed)
    order = np.random.default_rng(seed).permutation(len(sample.codes))  # so that the first rows are a sample too
    inputs, codes = take_inputs(with_fixed_widths([sample.inputs])[0], order), sample.codes[order]
    X, features, space = place(inputs)
    if not isinstance(inputs, Matrix):  # an identifier would keep every two rows apart
        inputs = inputs.drop_columns(list(features.left_out))
    collisions = collisions_of(inputs, sample.labels, codes, threat or _no_threat(features))
    floor = floor_curve(collisions, has_threat=threat is not None, has_unit=not space.is_scaled)
    eps = floor.budget if collisions.is_a_distance and not space.is_scaled else None
    found = measure_geometry(space.scaled(X), codes, collisions.metric, eps, seed)
    return GeometryStudy(found, floor, sample.labels.spellings, sample.total, space.is_scaled, threat)


def _no_threat(features: Featurizer) -> Threat:
    """One that changes nothing, and whose larger budgets are Euclidean if there are numbers to move."""
    return L2(0) if features.number_count else Columns({features.categories[0]: Rule()})
