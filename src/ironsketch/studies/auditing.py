"""A whole audit: the certificate of every row, and every adversary on a sample."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ironsketch.atomic import write_atomically
from ironsketch.auditing.adversaries import Adversary, LearnerTransfer, MeanTransfer, SketchTransfer, Strategy, WhiteBox
from ironsketch.auditing.attacks import replay
from ironsketch.auditing.certificate import certify_scene
from ironsketch.auditing.label_query import LabelQuery
from ironsketch.auditing.scene import Scene, user_scene
from ironsketch.auditing.tally import Tally, tally_of
from ironsketch.cluster.auditing import certify_partitions
from ironsketch.cluster.connection import connected
from ironsketch.cluster.partitions import Partitions, is_dask_frame, partitions_of
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.inputs import check_inputs
from ironsketch.model.kernel import KernelScore
from ironsketch.model.model import own_model
from ironsketch.sizes import format_bytes
from ironsketch.threats.norm_arena import NormArena
from ironsketch.threats.spelling import threat_options
from ironsketch.threats.threat import Threat
from ironsketch.threats.words import Words
from ironsketch.training.reservoir import Reservoir

SAMPLE_ROWS = 2500
_KERNEL_SAMPLE_ROWS = 500  # its attack is a search
_SAMPLE_ENTRIES = 2**22
_ENSEMBLE = 10
_WEAK_BELOW = 0.9  # of the clean accuracy, or of an attacking class's recall


class Challenge(NamedTuple):
    """An adversary that applies, and what it has worked out."""

    name: str
    knows: str
    strategy: Strategy


@dataclass(frozen=True, eq=False)
class Audit:
    """The certified figures cover every row. The attacks run, when first asked for, on a sample of up to 2,500."""

    tally: Tally
    sample: Scene
    train: tuple[Any, Any] | None = None
    command: str | None = None  # how the command line would train on the same data, up to the threat

    @property
    def clean_accuracy(self) -> float:
        return float(self.tally.correct.sum() / self.tally.rows.sum())

    @property
    def certified_accuracy(self) -> float:
        return float(self.tally.robust.sum() / self.tally.rows.sum())

    @property
    def exact(self) -> bool:
        return self.tally.exact

    @property
    def is_weak(self) -> bool:
        return bool((self.tally.robust < _WEAK_BELOW * self.tally.correct).any())

    @cached_property
    def challenges(self) -> list[Challenge]:
        adversaries: dict[str, Adversary] = {"white-box": WhiteBox(), "label-query": LabelQuery()}
        if self.train is not None:
            adversaries |= {
                "grey-box": SketchTransfer(*self.train),
                "grey-box-ensemble": SketchTransfer(*self.train, n_surrogates=_ENSEMBLE),
                "black-box": LearnerTransfer(*self.train),
                "class-means": MeanTransfer(*self.train),
            }
        found = []
        for name, adversary in adversaries.items():
            knows = adversary.knows + f"; it averages {_ENSEMBLE} sketches" * name.endswith("ensemble")
            try:
                found.append(Challenge(name, knows, adversary.strategy(self.sample)))
            except UnsupportedError:
                continue
        return found

    def accuracy_under(self, challenge: Challenge, budget: float) -> float:
        return float(np.mean(replay(self.sample.at_budget(budget), challenge.strategy)[1] == self.sample.codes))

    def verdict(self) -> str:
        threat, labels = self.sample.threat, self.sample.score.labels
        attacking = threat.attacking(labels)
        names = ", ".join(label for label, attacks in zip(labels.spellings, attacking, strict=True) if attacks)
        who = "An attacker" if attacking.all() else f"An attacker who controls the rows labelled {names}"
        kept = f"{'exactly' if self.exact else 'at least'} {self.certified_accuracy:.1%}"
        text = f"{who} may {threat.describe()}. At worst the model keeps {kept} accuracy,"
        text += f" against {self.clean_accuracy:.1%} on untouched rows."
        worst = int(
            np.argmin(
                np.where(attacking & (self.tally.rows > 0), self.tally.robust / np.maximum(self.tally.rows, 1), 2)
            )
        )
        if self.tally.rows[worst]:
            robust, correct = (
                counts[worst] / self.tally.rows[worst] for counts in (self.tally.robust, self.tally.correct)
            )
            least = "" if self.exact else "at least "
            text += f" Recall of {labels.spellings[worst]} goes from {correct:.1%} to {least}{robust:.1%}."
        return text

    def hardening(self) -> dict[str, str]:
        """For a weak model, how to train a hardened one of no greater size."""
        if not self.is_weak:
            return {}
        model, threat = self.sample.target.model, self.sample.threat
        if isinstance(self.sample.score, KernelScore):
            size, estimator = "--model prototypes", "PrototypeClassifier(threat=threat)"
        else:
            nbytes = 8192 if model is None else min(model.nbytes, 8192)
            size = f"--budget {format_bytes(nbytes).replace(' ', '') if nbytes % 1024 == 0 else nbytes}"
            estimator = f"CompactClassifier(budget={nbytes}, threat=threat)"
        command = self.command or f"ironsketch train TRAIN_DATA {threat_options(threat) or '--threat RULES.toml'}"
        return {"command": f"{command} {size} -o hardened.isk", "python": f"isk.{estimator}.fit(X_train, y_train)"}

    @cached_property
    def _summary(self) -> dict[str, Any]:
        tally, threat, total = self.tally, self.sample.threat, int(self.tally.rows.sum())
        on_sample = certify_scene(self.sample).accuracy
        attacks = {
            challenge.name: {
                "accuracy": self.accuracy_under(challenge, threat.budget),
                "queries": challenge.strategy.queries,
            }
            for challenge in self.challenges
        }
        classes = {
            label: {"rows": int(rows)}
            | _share("clean_recall", correct, rows)
            | _share("certified_recall", robust, rows)
            for label, rows, correct, robust in zip(
                self.sample.score.labels.spellings, tally.rows, tally.correct, tally.robust, strict=True
            )
            if rows
        }
        summary = {"rows": total, "threat": threat.describe(), "verdict": self.verdict(), "exact": self.exact}
        summary |= _share("clean_accuracy", tally.correct.sum(), total) | _share(
            "certified_accuracy", tally.robust.sum(), total
        )
        if isinstance(threat, Words) and threat.add and threat.remove:
            halves = {"adding_only": replace(threat, remove=0), "removing_only": replace(threat, add=0)}
            summary["apart"] = {
                name: certify_scene(replace(self.sample, threat=half)).accuracy for name, half in halves.items()
            }
        return summary | {
            "classes": classes,
            "curve": {"budget": tally.budgets.tolist(), "certified_accuracy": (tally.curve / total).tolist()},
            "sample": {"rows": len(self.sample.codes), "certified_accuracy": on_sample},
            "attacks": attacks,
            "gap": min(attack["accuracy"] for attack in attacks.values()) - on_sample,
            "hardening": self.hardening(),
        }

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON values. Intervals are 95% Wilson intervals."""
        return self._summary

    def to_html(self, path: str | Path) -> None:
        """Write the report: one file that needs no network."""
        write_atomically(path, self._page)

    @cached_property
    def _page(self) -> str:
        from ironsketch.report.audit import audit_page

        return audit_page(self)

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{html.escape(self._page)}" style="width:100%;height:46em;border:0"></iframe>'

    def __str__(self) -> str:
        return self.verdict()

    def __repr__(self) -> str:
        shares = f"certified_accuracy={self.certified_accuracy:.4f}, clean_accuracy={self.clean_accuracy:.4f}"
        return f"Audit({shares}, exact={self.exact})"


def audit(
    model: Any, X: Any, y: Any, threat: Threat, *, train: tuple[Any, Any] | None = None, client: Any = None
) -> Audit:
    """Certify every row, and run every adversary that applies.

    Args:
        model: one of ours, or a fitted scikit-learn linear classifier or pipeline.
        X: rows in memory, with their labels in `y`. Or files or a Dask data frame, with `y` naming the label column;
            None means the one that the model remembers, or "label".
        train: `(X_train, y_train)`, which lets the transfer adversaries take part.
        client: a `dask.distributed.Client` or a scheduler's address, to spread files or partitions over.
    """
    if train is not None and (not isinstance(train, tuple | list) or len(train) != 2):
        raise InputError("train must be a pair, (X_train, y_train).")
    train = train and (check_inputs(train[0]), train[1])
    if is_dask_frame(X) or (isinstance(y, str | int | None) and not hasattr(X, "shape")):
        layout = ours.file_layout if (ours := own_model(model)) else None
        with connected(client) as opened:
            return audit_partitions(opened, model, partitions_of(X, y, layout=layout), threat, train)
    if client is not None:
        raise InputError("client goes with files or a Dask data frame; rows in memory are audited where they are.")
    return audit_scenes([user_scene(model, X, y, threat)], train)


def audit_partitions(
    client: Any, model: Any, partitions: Partitions, threat: Threat, train: tuple[Any, Any] | None = None
) -> Audit:
    """Workers certify and sample the partitions. The attacks on the sample run here."""
    return Audit(*certify_partitions(client, model, partitions, threat, _reservoir_for), train)


def audit_scenes(scenes: Iterable[Scene], train: tuple[Any, Any] | None = None) -> Audit:
    """Audit batches of rows one at a time, in flat memory."""
    reservoir, tally = None, None
    for scene in scenes:
        reservoir = reservoir or _reservoir_for(scene)
        reservoir.offer(scene.inputs, scene.codes)
        tally = tally_of(certify_scene(scene)).plus(tally)
    assert reservoir and tally
    inputs, codes = reservoir.sample()
    return Audit(tally, replace(scene, inputs=inputs, rows=scene.score.features.encode(inputs), codes=codes), train)


def _reservoir_for(scene: Scene) -> Reservoir:
    return Reservoir(_sample_rows(scene), _SAMPLE_ENTRIES)


def _sample_rows(scene: Scene) -> int:
    if isinstance(scene.score, KernelScore):
        return _KERNEL_SAMPLE_ROWS
    # An attack on sparse rows may fill in every feature.
    width = len(scene.arena.region.ids) if isinstance(scene.arena, NormArena) and scene.arena.fills_rows else 1
    return min(SAMPLE_ROWS, max(_SAMPLE_ENTRIES // max(width, 1), 10))


def _share(name: str, count: int, total: int) -> dict[str, Any]:
    """A share and its 95% Wilson interval."""
    share, pull = count / total, 1.959964**2 / total
    middle, reach = (share + pull / 2) / (1 + pull), math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return {name: float(share), f"{name}_interval": [float(max(middle - reach, 0)), float(min(middle + reach, 1))]}
