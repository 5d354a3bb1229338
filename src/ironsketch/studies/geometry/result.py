"""How robust can a model on this data be? The measurements, each with a plain reading."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ironsketch.atomic import PAGE, write_atomically
from ironsketch.auditing.error_floor import metric_of
from ironsketch.readers.dataset import Dataset
from ironsketch.spectral.geometry import Geometry, measure_geometry
from ironsketch.threats.threat import Threat
from ironsketch.training.points import points
from ironsketch.training.sample import read_sample, with_fixed_widths
from ironsketch.validation import draw_seed

_SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class GeometryStudy:
    geometry: Geometry
    classes: tuple[str, ...]
    rows: int

    def readings(self) -> dict[str, str]:
        readings = {"graph": self._graph(), "spectrum": self._spectrum(), "bounds": self._bounds()}
        if self.geometry.floors:
            readings |= {"floor": self._floor(), "pairs": self._pairs()}
        return readings

    def to_dict(self) -> dict[str, Any]:
        found = self.geometry
        return {
            "rows": self.rows,
            "metric": found.norm,
            "eps": found.eps,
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
                {"eps": eps, "rate": floor.rate}
                for eps, floor in zip(found.floor_budgets.tolist(), found.floors, strict=True)
            ],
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

        write_atomically(path, geometry_page(self.geometry, self.classes, self.to_dict()), PAGE)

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
        if not shaken:
            return f"{upper} The lower bound rules out no robust feature at these budgets."
        return (
            f"{upper} From budget {shaken[0].eps:.4g}, every feature can be moved, by at least "
            f"{shaken[0].lower.value:.2g}."
        )

    def _floor(self) -> str:
        found = self.geometry
        rates = dict(zip(found.floor_budgets.tolist(), (floor.rate for floor in found.floors), strict=True))
        first = next((eps for eps, rate in rates.items() if rate > 0), None)
        onset = (
            "No two classes meet at these budgets." if first is None else f"Classes first meet by budget {first:.4g}."
        )
        if found.eps is None:
            return onset
        if not rates[found.eps]:
            return (
                f"At budget {found.eps:g} no errors are forced: the sampled rows put no ceiling on robust accuracy. "
                f"{onset}"
            )
        return (
            f"At budget {found.eps:g} no classifier can be right on more than {1 - rates[found.eps]:.1%} of the "
            f"sampled rows. {onset}"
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
    """Measure a sample of the rows, in the threat's metric."""
    metric, eps = ("l2", None) if threat is None else (metric_of(threat), threat.budget)
    sample = read_sample(dataset, most_rows=_SAMPLE_ROWS)
    X, _ = points(with_fixed_widths([sample.inputs])[0])
    found = measure_geometry(X, sample.codes, metric, eps, draw_seed(seed))
    return GeometryStudy(found, sample.labels.spellings, sample.total)
