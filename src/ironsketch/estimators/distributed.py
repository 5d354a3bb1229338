"""Fitting an estimator on files or a Dask data frame."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ironsketch.cluster.connection import connected
from ironsketch.cluster.partitions import partitions_of
from ironsketch.cluster.rounds import fit_partitions
from ironsketch.errors import InputError
from ironsketch.estimators.base import Classifier
from ironsketch.estimators.online import OnlineClassifier
from ironsketch.kinds.table import KINDS

Estimator = TypeVar("Estimator", bound=Classifier)


def fit_distributed(
    estimator: Estimator,
    data: Any,
    *,
    label: Any = None,
    ignore: Sequence[str] = (),
    client: Any = None,
    copies: int | None = None,
    scratch: str | Path | None = None,
) -> Estimator:
    """Fit an `OnlineLinear` or `WMSketch` on partitions, by averaging copies of it in rounds, and return it.

    With a `random_state`, the model is the same on any number of workers.

    For a frame, `label` may be a Dask series: a column of the frame is then left out of the features, but one that the
    series was computed from stays among them, so drop it first. A frame's partitions are computed again in each pass;
    call `persist()` first if that is costly.

    A worker holds one window of a file at a time, or one partition of a frame. One thread a worker is enough, since
    readers start their own. An address that does not answer is an error after 4 seconds; a scheduler without workers,
    after 30.

    Args:
        estimator: the estimator to fit, in place.
        data: files that every worker can read under the same paths, or a Dask data frame.
        label: the label column; by default the one named "label". For a frame, also a Dask series.
        ignore: columns to leave out, such as identifiers.
        client: a `dask.distributed.Client` or a scheduler's address. None runs on this machine's threads.
        copies: how many copies learn at once, which is the most workers that a round can use. By default one for
            every 65,536 steps, from 2 to 256.
        scratch: a folder that all workers share, used only if the partitions must be mixed by class. By default
            the system's temporary folder, which serves for workers on this machine.

    Examples:
        >>> fit_distributed(WMSketch(), "rows.csv", label="label").classes_.tolist()
        ['ham', 'spam']
    """
    if isinstance(estimator, Classifier):
        KINDS[estimator.kind].check_averages()
    if not isinstance(estimator, OnlineClassifier):
        raise InputError(f"fit_distributed takes an OnlineLinear or a WMSketch, not {type(estimator).__name__}.")
    settings = estimator._settings()
    partitions = partitions_of(data, label, text=settings.text, ignore=ignore)
    if partitions.dataset:
        settings = replace(settings, text=partitions.dataset.text_columns)
    with connected(client) as opened:
        estimator.model_ = fit_partitions(opened, partitions, settings, copies=copies, scratch=scratch)
    return estimator
