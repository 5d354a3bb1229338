"""ironsketch train"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ironsketch.atomic import MODEL, check_output
from ironsketch.cli.facts import describe, facts_table, training_warnings
from ironsketch.cli.model_options import GRAPH_SETTINGS, NO_SETTINGS, Kind, ModelOptions, check_learning_on, choose_kind
from ironsketch.cli.options import (
    DEFAULT_DATA,
    NO_THREAT,
    DataOptions,
    DataPaths,
    Json,
    Seed,
    ThreatOptions,
)
from ironsketch.cli.output import complain, progress, show
from ironsketch.cli.scheduler import Scheduler, partitions
from ironsketch.errors import InputError

if TYPE_CHECKING:
    from ironsketch.model.model import Model
    from ironsketch.readers.dataset import Dataset
    from ironsketch.training.sample import Sample
    from ironsketch.training.settings import OnlineSettings


def train(
    data: DataPaths,
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"))],
    model: Kind = "auto",
    base: Annotated[Path | None, Parameter(name="--from")] = None,
    names: Annotated[bool, Parameter(negative="--no-names", show_default=False)] = True,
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
        model: auto picks compact if given a budget or threat, else linear or wm, as suits the columns and classes.
        base: A linear, wm or awm model that learns on from these rows, in one pass unless --epochs says otherwise.
        names: Whether the file names the words and categories that predict, as by default.
    """
    from ironsketch.model.file import save_model
    from ironsketch.model.privacy import as_saved

    check_output(output, MODEL, *data, options.unlabelled)
    threat = attacker.parsed()
    given = options.given() | ({} if threat is None else {"threat": threat})
    if base is not None:
        check_learning_on(given, model=model, seed=seed, scheduler=scheduler, category=reading.category)
    kind = choose_kind(model, given)
    if "copies" in given and scheduler is None:
        raise InputError("--copies goes with --scheduler.")
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    check_output(checkpoint if checkpoint.exists() else None, MODEL)
    with progress("Training") as advance:
        if base is not None:
            trained = _learn_on(base, data, given, reading, checkpoint, advance)
        elif scheduler is not None:
            trained = _on_cluster(scheduler, kind, data, given, seed, reading, output.parent, advance)
        elif kind in ("compact", "spectral", "prototypes"):
            trained = _in_memory(kind, reading.open(data), given, seed, reading)
        else:
            trained = _online(kind, reading.open(data), given, seed, reading, checkpoint, advance)
    saved = as_saved(trained, names=names)
    save_model(saved, output)
    checkpoint.unlink(missing_ok=True)
    facts, warnings = describe(replace(trained, names=saved.names)) | {"file": str(output)}, training_warnings(trained)
    show(facts | {"warnings": warnings}, json, facts_table(facts))
    for warning in warnings:
        complain(f"warning: {warning}")


def _learn_on(
    base: Path,
    data: list[Path],
    given: dict[str, Any],
    reading: DataOptions,
    checkpoint: Path,
    advance: Callable[[int], None],
) -> "Model":
    from ironsketch.model.file import load_model
    from ironsketch.training.checkpoint import Checkpoints
    from ironsketch.training.columns import check_no_new_columns
    from ironsketch.training.file_names import with_file_names
    from ironsketch.training.files import fit_files
    from ironsketch.training.online import with_settings
    from ironsketch.training.settings import OnlineSettings

    resume = given.pop("resume", False)
    model = with_settings(load_model(base), given)
    dataset = reading.open(data, model.file_layout, classes=model.labels.spellings)
    if dataset.rereadable and dataset.layout and dataset.layout.header:  # reading by the model's layout skips others
        own = reading.open(data[:1], labelled=False).layout
        check_no_new_columns(model, list(own.inputs) if own and own.header else [])
    checkpoints = Checkpoints(checkpoint, dataset, (model.settings, model.training, reading))
    settings = OnlineSettings.from_dict(model.settings | {"epochs": given.get("epochs", 1)})
    learned = fit_files(dataset, settings, base=model, checkpoints=checkpoints, resume=resume, on_rows=advance)
    return with_file_names(replace(learned, layout=model.layout), dataset)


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
    from ironsketch.training.file_names import with_file_names
    from ironsketch.training.files import fit_files

    resume, classes = given.pop("resume", False), given.pop("classes", [])
    checkpoints = Checkpoints(checkpoint, dataset, (kind, given, classes, seed, reading))
    settings = _settings(kind, dataset, given, seed, reading)
    model = fit_files(dataset, settings, classes=classes, checkpoints=checkpoints, resume=resume, on_rows=advance)
    return with_file_names(model, dataset)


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
    from ironsketch.training.file_names import with_file_names
    from ironsketch.training.merging import check_averageable

    check_averageable(kind)
    if given.pop("resume", False):
        raise InputError("--resume does not go with --scheduler: a run on a cluster keeps no checkpoint.")
    files, classes, copies = partitions(data, reading), given.pop("classes", []), given.pop("copies", None)
    assert files.dataset is not None
    settings = _settings(kind, files.dataset, given, seed, reading)
    with connected(scheduler) as client:
        model = fit_partitions(
            client, files, settings, classes=classes, copies=copies, scratch=scratch, on_rows=advance
        )
    return with_file_names(model, files.dataset)


def _settings(
    kind: str, dataset: "Dataset", given: dict[str, Any], seed: int | None, reading: DataOptions
) -> "OnlineSettings":
    from ironsketch.training.columns import columns_named
    from ironsketch.training.settings import OnlineSettings
    from ironsketch.validation import draw_seed

    category = columns_named(dataset.layout, reading.category)
    return OnlineSettings(
        kind=kind, random_state=draw_seed(seed), text=dataset.text_columns, category=category, **given
    )


def _in_memory(kind: str, dataset: "Dataset", given: dict[str, Any], seed: int | None, reading: DataOptions) -> "Model":
    from ironsketch.training.columns import columns_named
    from ironsketch.training.file_names import with_file_names
    from ironsketch.training.sample import read_sample, read_unlabelled
    from ironsketch.validation import draw_seed

    seed, sample = draw_seed(seed), read_sample(dataset)
    if "unlabelled" in given:
        others = reading.open([given["unlabelled"]], dataset.layout, labelled=False, classes=sample.labels.spellings)
        given = given | {"unlabelled": read_unlabelled(others)}
    if kind == "compact":
        from ironsketch.compact.fitting import CompactSettings, fit_compact

        category = columns_named(dataset.layout, reading.category)
        settings = CompactSettings(random_state=seed, text=dataset.text_columns, category=category, **given)
        trained = fit_compact(settings, *sample[:3], sample.weights)
    else:
        trained = _rbf_model(kind, sample, given, seed)
    trained = with_file_names(trained, dataset)
    return replace(trained, layout=dataset.layout, training=trained.training | {"rows_in_data": sample.total})


def _rbf_model(kind: str, sample: "Sample", given: dict[str, Any], seed: int) -> "Model":
    from ironsketch.spectral.settings import GraphSettings
    from ironsketch.training.rbf import fit_prototype_model, fit_spectral_model
    from ironsketch.training.sample import with_fixed_widths

    sample.refuse_weights(f"a {kind} model")
    rows, threat = (with_fixed_widths([sample.inputs])[0], sample.labels, sample.codes), given.pop("threat", None)
    if kind == "prototypes":
        settings = {name: value for name, value in given.items() if value != "auto"}
        return fit_prototype_model(*rows, threat=threat, seed=seed, **settings)
    graph: dict[str, Any] = {"metric": {"Linf": "linf", "L1": "l1"}.get(type(threat).__name__, "l2")}
    graph |= {name: given.pop(name) for name in GRAPH_SETTINGS & given.keys()}
    return fit_spectral_model(*rows, graph=GraphSettings(**graph), seed=seed, **given)
