"""ironsketch train"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ironsketch.atomic import MODEL, check_output
from ironsketch.cli.facts import describe, facts_table
from ironsketch.cli.model_options import GRAPH_SETTINGS, NO_SETTINGS, Kind, ModelOptions, choose_kind
from ironsketch.cli.options import (
    DEFAULT_DATA,
    NO_THREAT,
    DataOptions,
    DataPaths,
    Json,
    Seed,
    ThreatOptions,
)
from ironsketch.cli.output import progress, show
from ironsketch.cli.scheduler import Scheduler, partitions
from ironsketch.errors import InputError

if TYPE_CHECKING:
    from ironsketch.data.dataset import Dataset
    from ironsketch.model.model import Model
    from ironsketch.training.sample import Sample
    from ironsketch.training.settings import OnlineSettings


def train(
    data: DataPaths,
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"))],
    model: Kind = "auto",
    seed: Seed = None,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: DataOptions = DEFAULT_DATA,
    attacker: ThreatOptions = NO_THREAT,
    options: ModelOptions = NO_SETTINGS,
) -> None:
    """Train a model on labelled files.

    Args:
        output: The model file to write.
        model: auto picks compact if given a budget or threat, else linear for fixed columns and wm for text or ids.
    """
    from ironsketch.model.file import save_model

    check_output(output, MODEL, *data, options.unlabelled)
    threat = attacker.parsed()
    given = options.given() | ({} if threat is None else {"threat": threat})
    kind = choose_kind(model, given)
    if "copies" in given and scheduler is None:
        raise InputError("--copies goes with --scheduler.")
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    check_output(checkpoint if checkpoint.exists() else None, MODEL)
    with progress("Training") as advance:
        if scheduler is not None:
            trained = _on_cluster(scheduler, kind, data, given, seed, reading, output.parent, advance)
        elif kind in ("compact", "spectral", "prototypes"):
            trained = _in_memory(kind, reading.open(data), given, seed, reading)
        else:
            trained = _online(kind, reading.open(data), given, seed, reading, checkpoint, advance)
    save_model(trained, output)
    checkpoint.unlink(missing_ok=True)
    facts = describe(trained) | {"file": str(output)}
    show(facts, json, facts_table(facts))


def _online(
    kind: str,
    dataset: "Dataset",
    given: dict[str, Any],
    seed: int | None,
    reading: DataOptions,
    checkpoint: Path,
    advance: Callable[[int], None],
) -> "Model":
    from ironsketch.training.checkpoint import Checkpoints
    from ironsketch.training.files import fit_files

    resume, classes = given.pop("resume", False), given.pop("classes", [])
    checkpoints = Checkpoints(checkpoint, dataset, (kind, given, classes, seed, reading))
    settings = _settings(kind, dataset, given, seed)
    return fit_files(dataset, settings, classes=classes, checkpoints=checkpoints, resume=resume, on_rows=advance)


def _on_cluster(
    scheduler: str,
    kind: str,
    data: list[Path],
    given: dict[str, Any],
    seed: int | None,
    reading: DataOptions,
    scratch: Path,
    advance: Callable[[int], None],
) -> "Model":
    from ironsketch.cluster.connection import connected
    from ironsketch.cluster.rounds import fit_partitions
    from ironsketch.training.merging import check_averageable

    check_averageable(kind)
    if given.pop("resume", False):
        raise InputError("--resume does not go with --scheduler: a run on a cluster keeps no checkpoint.")
    files, classes, copies = partitions(data, reading), given.pop("classes", []), given.pop("copies", None)
    assert files.dataset is not None
    settings = _settings(kind, files.dataset, given, seed)
    with connected(scheduler) as client:
        return fit_partitions(client, files, settings, classes=classes, copies=copies, scratch=scratch, on_rows=advance)


def _settings(kind: str, dataset: "Dataset", given: dict[str, Any], seed: int | None) -> "OnlineSettings":
    from ironsketch.training.settings import OnlineSettings
    from ironsketch.validation import draw_seed

    return OnlineSettings(kind=kind, random_state=draw_seed(seed), text=dataset.text_columns, **given)


def _in_memory(kind: str, dataset: "Dataset", given: dict[str, Any], seed: int | None, reading: DataOptions) -> "Model":
    from ironsketch.training.sample import read_sample, read_unlabelled
    from ironsketch.validation import draw_seed

    seed, sample = draw_seed(seed), read_sample(dataset)
    if "unlabelled" in given:
        others = reading.open([given["unlabelled"]], dataset.layout, labelled=False, classes=sample.labels.spellings)
        given = given | {"unlabelled": read_unlabelled(others)}
    if kind == "compact":
        from ironsketch.harden.compact import CompactSettings, fit_compact

        trained = fit_compact(CompactSettings(random_state=seed, text=dataset.text_columns, **given), *sample[:3])
    else:
        trained = _kernel_model(kind, sample, given, seed)
    return replace(trained, layout=dataset.layout, training=trained.training | {"rows_in_data": sample.total})


def _kernel_model(kind: str, sample: "Sample", given: dict[str, Any], seed: int) -> "Model":
    from ironsketch.spectral.settings import GraphSettings
    from ironsketch.training.kernel import fit_prototype_model, fit_spectral_model
    from ironsketch.training.sample import with_fixed_widths

    rows, threat = (with_fixed_widths([sample.inputs])[0], sample.labels, sample.codes), given.pop("threat", None)
    if kind == "prototypes":
        settings = {name: value for name, value in given.items() if value != "auto"}
        return fit_prototype_model(*rows, threat=threat, seed=seed, **settings)
    graph: dict[str, Any] = {"metric": {"Linf": "linf", "L1": "l1"}.get(type(threat).__name__, "l2")}
    graph |= {name: given.pop(name) for name in GRAPH_SETTINGS & given.keys()}
    return fit_spectral_model(*rows, graph=GraphSettings(**graph), seed=seed, **given)
