"""A whole audit: the certificate of every row, and every adversary on a sample."""

from __future__ import annotations

import html
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ironsketch.atomic import PAGE, write_atomically
from ironsketch.auditing.detection import Detection, Status
from ironsketch.auditing.problem import AuditProblem, attack_problem
from ironsketch.auditing.sampling import Sampler, sampler_for
from ironsketch.auditing.tally import CertifiedCounts, tally_of
from ironsketch.cluster.auditing import certify_partitions
from ironsketch.cluster.connection import connected
from ironsketch.cluster.partitions import Partitions, is_dask_frame, partitions_of
from ironsketch.errors import InputError
from ironsketch.features.inputs import Matrix, check_finite, check_inputs
from ironsketch.features.labelled import check_some_known
from ironsketch.model.model import Model, own_model
from ironsketch.model.points_table import column_points
from ironsketch.model.positive import favoured, positive_class
from ironsketch.studies.audit.advice import Advice, Invocation, advise
from ironsketch.studies.audit.challenges import Challenges
from ironsketch.studies.audit.disguises import Recalls, disguised_recalls
from ironsketch.studies.audit.evidence import Evidence, evidence_of
from ironsketch.studies.audit.omissions import Omission, defeat, omissions
from ironsketch.studies.audit.poisoning import NOT_COVERED, vote_figures
from ironsketch.studies.audit.summary import attack_figures, certified_figures, evidence_figures
from ironsketch.studies.audit.verdict import detail, headline, listed
from ironsketch.threats.threat import Threat


@dataclass(frozen=True, eq=False)
class Audit:
    """The certified figures cover every row. The attacks run on a sample, when first asked for.

    With no proof, the `attacked_...` figures count a row as lost if any adversary flips it, and come from a sample of
    up to 500 attacking rows, shared evenly among the classes.

    Attributes:
        status: "holds"; "weak"; "useless" if the model was no good before any attack; or "unproved" if it has no
            proof and the attacks found no weakness.
        clean_accuracy: the share of untouched rows that the model gets right.
        certified_accuracy: the share that no allowed change can flip. None if there is no proof.
        no_proof: why there is no proof, or None if there is one.
        exact: an attack flips every row that is not certified.
        tally: the certified counts of all rows.
        sample: the rows that are attacked.
        positions: where those are among all rows.
        train: the training rows and labels, if given.
        typed: the options of the command that ran the audit, which its advice repeats.

    Examples:
        >>> audit(model, X, y, Linf(0.1)).certified_accuracy
        1.0
    """

    tally: CertifiedCounts
    sample: AuditProblem
    positions: np.ndarray  # of the sample's rows in the data
    train: tuple[Any, Any] | None = None
    typed: Invocation = Invocation()  # noqa: RUF009

    @property
    def clean_accuracy(self) -> float:
        return float(self.tally.correct.sum() / self.tally.total)

    @property
    def certified_accuracy(self) -> float | None:
        return None if self.no_proof else float(self.tally.robust.sum() / self.tally.total)

    @property
    def no_proof(self) -> str | None:
        return self.sample.no_proof

    @property
    def exact(self) -> bool:
        return self.tally.exact

    @property
    def status(self) -> Status:
        return self.detection.status

    @cached_property
    def detection(self) -> Detection:
        labels, code = self.sample.score.labels, positive_class(self.sample.model)
        found, codes = Detection(self.tally, labels, self.sample.threat.attacking(labels), code), self.sample.codes
        return (
            found.after_attacks(codes, self.sample.predicted == codes, self._challenges.kept)
            if self.no_proof
            else found
        )

    def verdict(self) -> str:
        """The result in words, with what the threat leaves out."""
        left_out = [omission.text for omission in self._omissions]
        why = [f"There is no proof. {self.no_proof}"] * bool(self.no_proof)
        return " ".join([self._headline, detail(self.detection, self.sample.threat), *why, *left_out])

    def hardening(self) -> dict[str, str]:
        """The `command` and the `python` that train a better model; empty if training again would not help."""
        command, python = self._advice.command, self._advice.python
        return {"command": command, "python": python} if command and python else {}

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON values. Intervals are 95% Wilson intervals."""
        return self._summary

    def to_html(self, path: str | Path) -> None:
        """Write the report: one file that needs no network."""
        write_atomically(path, self._page, PAGE)

    @cached_property
    def _headline(self) -> str:
        caveat = defeat(self._omissions, self.detection) if self.status == "holds" else ""
        return f"{headline(self.detection)} {caveat}".strip()

    @cached_property
    def _advice(self) -> Advice:
        return advise(self.detection, self.sample.model, self.sample.threat, self.typed)

    @cached_property
    def _omissions(self) -> list[Omission]:
        if self.sample.threat.changes_training:
            return [Omission("prediction", NOT_COVERED)]
        return omissions(self.sample, self.detection.groups[0], self._disguised)

    @cached_property
    def _disguised(self) -> Recalls:
        return disguised_recalls(self.sample, self.detection.groups)

    @cached_property
    def _challenges(self) -> Challenges:
        return Challenges(self.sample, self.train, exact=self.exact)

    @cached_property
    def _evidence(self) -> Evidence:
        return evidence_of(self.sample, self.positions, self._challenges.strategies[self._challenges.leader])

    @cached_property
    def _summary(self) -> dict[str, Any]:
        found, threat = self.detection, self.sample.threat
        words = {
            "status": self.status,
            "verdict": self.verdict(),
            "headline": self._headline,
            "detail": detail(found, threat),
            "no_proof": self.no_proof,
            "threat": threat.describe(),
            "left_out": [omission._asdict() | {"columns": list(omission.columns)} for omission in self._omissions],
            "advice": self._advice.text,
            "hardening": self.hardening(),
        }
        if threat.changes_training:
            return words | certified_figures(found) | vote_figures(found, self.sample, self.train)
        figures = certified_figures(found) | attack_figures(found, self._challenges)
        return words | figures | {"disguises": self._disguised} | evidence_figures(self._evidence)

    @cached_property
    def _page(self) -> str:
        from ironsketch.studies.audit.page import audit_page, poisoning_page

        if (threat := self.sample.threat).changes_training:
            description = self.sample.model.description
            return poisoning_page(self._summary, model=description, unit=threat.unit, budget=threat.budget)
        model, is_linear = self.sample.model, self.sample.score.is_linear
        labels, alarm = self.sample.score.labels, next(iter(self.detection.alarms.tolist()), None)
        return audit_page(
            self._summary,
            self._challenges.curves(self.detection.groups, self.tally.budgets, steps=8 if is_linear else 4),
            self._evidence,
            column_points(self.sample.score, alarm),
            model=model.description,
            classes=labels.spellings,
            favoured=favoured(labels, alarm),
        )

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{html.escape(self._page)}" style="width:100%;height:46em;border:0"></iframe>'

    def __str__(self) -> str:
        return self.verdict()

    def __repr__(self) -> str:
        certified = None if self.certified_accuracy is None else f"{self.certified_accuracy:.4f}"
        shares = f"certified_accuracy={certified}, clean_accuracy={self.clean_accuracy:.4f}"
        return f"Audit(status={self.status!r}, {shares}, exact={self.exact})"


def audit(
    model: Any, X: Any, y: Any, threat: Threat, *, train: tuple[Any, Any] | None = None, client: Any = None
) -> Audit:
    """Certify every row, and run every adversary that applies. A model with no proof is only attacked.

    The attacks run on a uniform sample of up to 2,500 attacking rows and as many others, or 500 for spectral and
    prototype models. Where the certificate is a bound and over 1% of the attacking rows are neither certified nor
    flipped, an audit runs `ScoreQuery` on up to 100 of those.

    Args:
        model: one of ours, or any fitted classifier or pipeline: an object with `predict`.
        X: rows in memory, files or a Dask data frame.
        y: the labels of rows in memory. Otherwise the name of the label column; None means the one that the model
            remembers, or "label".
        threat: what the attacker may do.
        train: `(X_train, y_train)`, which lets the transfer adversaries take part, or under `Poison` shows what
            the vote cost.
        client: a `dask.distributed.Client` or a scheduler's address, to spread files or partitions over.

    Examples:
        >>> audit(model, X, y, Linf(0.9, attackers=["spam"])).status
        'weak'
    """
    if train is not None and (not isinstance(train, tuple | list) or len(train) != 2):
        raise InputError("train must be a pair, (X_train, y_train).")
    ours = own_model(model)
    train = train and (check_inputs(train[0], gaps=True), train[1])
    if is_dask_frame(X) or (isinstance(y, str | int | None) and not hasattr(X, "shape")):
        layout = ours.file_layout if ours else None
        with connected(client) as opened:
            return audit_partitions(opened, model, partitions_of(X, y, layout=layout), threat, train)
    if client is not None:
        raise InputError("client goes with files or a Dask data frame; rows in memory are audited where they are.")
    return audit_batches([attack_problem(model, X, y, threat)], train)


def audit_partitions(
    client: Any, model: Any, partitions: Partitions, threat: Threat, train: tuple[Any, Any] | None = None
) -> Audit:
    """Workers certify and sample the partitions. The attacks on the sample run here."""
    return _audit_of(*certify_partitions(client, model, partitions, threat), train)


def audit_batches(problems: Iterable[AuditProblem], train: tuple[Any, Any] | None = None) -> Audit:
    """Audit batches of rows one at a time, in flat memory."""
    sampler, tally = None, None
    for problem in problems:
        sampler = sampler or sampler_for(problem)
        sampler.offer(problem.inputs, problem.codes)
        tally = tally_of(problem).plus(tally)
    assert sampler and tally
    return _audit_of(tally, problem.model, sampler, train)


def _audit_of(tally: CertifiedCounts, model: Model, sampler: Sampler, train: tuple[Any, Any] | None) -> Audit:
    labels = model.labels
    if train and isinstance(train[0], Matrix):
        check_finite(train[0].rows.values, gaps=model.features.keeps_gaps)
    check_some_known(labels, tally.unseen, tally.total)
    if not tally.rows[attacking := sampler.threat.attacking(labels)].any():
        raise InputError(f"No row is labelled {listed(np.array(labels.spellings)[attacking])}, so nothing attacks.")
    return Audit(tally, *sampler.drawn(model), train)
