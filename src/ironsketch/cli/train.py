"""ironsketch train"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ironsketch.atomic import MODEL, check_output
from ironsketch.cli.facts import facts_table
from ironsketch.cli.model_options import NO_SETTINGS, KindName, ModelOptions, check_learning_on, check_options
from ironsketch.cli.options import DEFAULT_DATA, NO_THREAT, DataOptions, DataPaths, Json, Scheduler, Seed, ThreatOptions
from ironsketch.cli.output import complain, progress, show
from ironsketch.errors import InputError


def train(
    data: DataPaths,
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"))],
    model: KindName = "auto",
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
        model: auto picks scorecard for a table on which that validates better. Otherwise it picks compact if given a
            budget or threat, else linear or wm, as suits the columns and classes.
        base: A linear, wm, awm or ensemble model that learns on from these rows, by default in one pass.
        names: Whether the file names the words and categories that predict, as by default.
    """
    from ironsketch.kinds.facts import describe, training_warnings
    from ironsketch.kinds.files import FileJob
    from ironsketch.kinds.table import choose_kind
    from ironsketch.model.file import load_model, save_model
    from ironsketch.model.privacy import as_saved

    check_output(output, MODEL, *data, options.unlabelled)
    threat = attacker.parsed()
    given = options.given() | ({} if threat is None else {"threat": threat})
    if base is not None:
        check_learning_on(given, model=model, seed=seed, scheduler=scheduler, category=reading.category)
    kind = choose_kind(model, given.keys())
    if base is None:
        check_options(kind, given)
    if (resume := bool(given.pop("resume", False))) and scheduler is not None:
        raise InputError("--resume does not go with --scheduler: a run on a cluster keeps no checkpoint.")
    if "copies" in given and scheduler is None:
        raise InputError("--copies goes with --scheduler.")
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    check_output(checkpoint if checkpoint.exists() else None, MODEL)
    with progress("Training") as advance:
        seeded = given if seed is None else given | {"random_state": seed}
        job = FileJob(data, reading.options(), seeded, checkpoint, resume, advance)
        if earlier := None if base is None else load_model(base):
            trained = job.learn_on(earlier)
        elif scheduler is not None:
            trained = job.train_on_cluster(kind, scheduler)
        else:
            trained = job.train(kind, or_scorecard=model == "auto")
    saved = as_saved(trained, names=names)
    save_model(saved, output)
    checkpoint.unlink(missing_ok=True)
    facts = describe(replace(trained, names=saved.names), earlier) | {"file": str(output)}
    warnings = training_warnings(trained, earlier)
    show(facts | {"warnings": warnings}, json, facts_table(facts))
    for warning in warnings:
        complain(f"warning: {warning}")
