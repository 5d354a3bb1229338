"""ironsketch train"""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ironsketch.cli.inspect import describe, facts_table
from ironsketch.cli.options import (
    DEFAULT_DATA,
    NO_THREAT,
    DataOptions,
    DataPaths,
    Json,
    Seed,
    ThreatOptions,
    check_output,
)
from ironsketch.cli.output import progress, show
from ironsketch.cli.scheduler import Scheduler, partitions
from ironsketch.errors import InputError

if TYPE_CHECKING:
    from ironsketch.data.dataset import Dataset
    from ironsketch.model.model import Model
    from ironsketch.training.settings import OnlineSettings

Kind = Literal["auto", "linear", "wm", "awm", "compact", "spectral", "prototypes"]
_WORDS = {"word_pairs", "word_counts"}
_ONLINE = {
    "epochs",
    "loss",
    "learning_rate",
    "l2",
    "class_weight",
    "shuffle",
    "fit_intercept",
    "classes",
    "resume",
    *_WORDS,
}
_SKETCH = {"budget", "size", "depth", *_ONLINE}
_COMPACT = {"budget", "threat", "positive", "max_false_alarms"}
SETTINGS_OF = {
    "auto": _ONLINE,
    "linear": _ONLINE,
    "wm": {"mode", *_SKETCH},
    "awm": {"active", "threat", *_SKETCH},
    "compact": _COMPACT | _WORDS,
    "spectral": {"components", "landmarks", "graph", "metric", "unlabelled", "threat"},
    "prototypes": {"prototypes", "threat", "epochs"},
}
_FLAG_NAMES = {"shuffle": "no-shuffle", "fit_intercept": "no-intercept"}


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Settings that some kinds of model take.

    Args:
        budget: The most memory for the model, such as 256 or 8KB.
        size: Cells in the sketch.
        depth: Hash rows in the sketch.
        active: Exact weights in an awm model.
        mode: How a wm model reads its rows: by mean or by median.
        epochs: Passes over the data, or auto.
        loss: What training minimises.
        learning_rate: auto, or the first rate of the papers' schedule.
        l2: The weight of the L2 penalty.
        class_weight: balanced, or weights such as spam=5,ham=1.
        shuffle: Learn the rows in file order.
        fit_intercept: Learn no intercept.
        classes: All labels, such as ham,spam, for a pipe in which some come late.
        word_pairs: Text also gives adjacent pairs of words.
        word_counts: A word counts as often as it occurs.
        positive: The label that raises an alarm.
        max_false_alarms: The largest share of other rows that may raise one, such as 0.005.
        prototypes: How many prototypes.
        components: Eigenvectors in a spectral model.
        landmarks: Keep this many means in a spectral model, in place of all rows.
        graph: The graph of a spectral model.
        metric: The graph's metric; by default the threat's.
        unlabelled: More rows for a spectral model's graph.
        resume: Go on from the checkpoint of a run that was stopped.
    """

    budget: str | None = None
    size: int | None = None
    depth: int | None = None
    active: int | None = None
    mode: Literal["projection", "recovery"] | None = None
    epochs: int | Literal["auto"] | None = None
    loss: Literal["logistic", "smoothed_hinge", "squared_hinge"] | None = None
    learning_rate: float | Literal["auto"] | None = None
    l2: float | None = None
    class_weight: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    shuffle: Annotated[bool | None, Parameter(negative="--no-shuffle")] = None
    fit_intercept: Annotated[bool | None, Parameter(name="--intercept", negative="--no-intercept")] = None
    classes: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    word_pairs: bool | None = None
    word_counts: bool | None = None
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    max_false_alarms: float | None = None
    prototypes: int | None = None
    components: int | None = None
    landmarks: int | None = None
    graph: Literal["knn", "gaussian", "threshold"] | None = None
    metric: Literal["l2", "linf", "l1"] | None = None
    unlabelled: Path | None = None
    resume: bool | None = None


_NO_SETTINGS = ModelOptions()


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
    options: ModelOptions = _NO_SETTINGS,
) -> None:
    """Train a model on labelled files.

    Args:
        output: The model file to write.
        model: auto picks compact if given a budget or threat, else linear for fixed columns and wm for text or ids.
    """
    from ironsketch.model.file import save_model

    check_output(output, *data, options.unlabelled)
    given = {
        name: value for name, value in (asdict(options) | {"threat": attacker.parsed()}).items() if value is not None
    }
    kind = _kind(model, given)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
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


def _kind(kind: str, given: dict[str, Any]) -> str:
    if kind == "auto":
        kind = (
            "awm"
            if "active" in given
            else "wm"
            if given.keys() & {"size", "depth", "mode"}
            else "compact"
            if given.keys() & _COMPACT
            else kind
        )
    for name in sorted(given.keys() - SETTINGS_OF[kind]):
        kinds = ", ".join(other for other, settings in SETTINGS_OF.items() if name in settings and other != "auto")
        subject = "Without --model, it" if kind == "auto" else f"A {kind} model"
        raise InputError(
            f"{subject} takes no --{_FLAG_NAMES.get(name, name).replace('_', '-')}, which goes with --model {kinds}."
        )
    if "budget" in given and given.keys() & {"size", "active"}:
        raise InputError("--budget decides --size and --active; give one or the others.")
    return kind


def _online(
    kind: str,
    dataset: "Dataset",
    given: dict[str, Any],
    seed: int | None,
    reading: DataOptions,
    checkpoint: Path,
    advance: Any,
) -> "Model":
    from ironsketch.training.checkpoint import Checkpoints
    from ironsketch.training.files import fit_files

    resume, classes = given.pop("resume", False), given.pop("classes", None)
    checkpoints = Checkpoints(checkpoint, dataset, (kind, given, classes, seed, reading))
    settings = _settings(kind, dataset, given, seed)
    return fit_files(
        dataset, settings, classes=_listed(classes), checkpoints=checkpoints, resume=resume, on_rows=advance
    )


def _on_cluster(
    scheduler: str, kind: str, data: list[Path], given: dict[str, Any], seed: int | None, reading: DataOptions,
    scratch: Path, advance: Any,
) -> "Model":  # fmt: skip
    from ironsketch.cluster.connection import connected
    from ironsketch.cluster.rounds import fit_partitions
    from ironsketch.training.merging import check_averageable

    check_averageable(kind)
    if given.pop("resume", False):
        raise InputError("--resume does not go with --scheduler: a run on a cluster keeps no checkpoint.")
    files, classes = partitions(data, reading), _listed(given.pop("classes", None))
    assert files.dataset is not None
    settings = _settings(kind, files.dataset, given, seed)
    with connected(scheduler) as client:
        return fit_partitions(client, files, settings, classes=classes, scratch=scratch, on_rows=advance)


def _settings(kind: str, dataset: "Dataset", given: dict[str, Any], seed: int | None) -> "OnlineSettings":
    from ironsketch.training.settings import OnlineSettings, draw_seed

    if "class_weight" in given:
        given["class_weight"] = _class_weights(given["class_weight"])
    return OnlineSettings(kind=kind, random_state=draw_seed(seed), text=dataset.text_columns, **given)


def _listed(classes: str | None) -> list[str]:
    return [label.strip() for label in classes.split(",")] if classes else []


def _class_weights(text: str) -> dict[str, float] | str:
    try:
        return (
            text
            if text == "balanced"
            else {label: float(weight) for label, weight in (part.rsplit("=", 1) for part in text.split(","))}
        )
    except ValueError:
        raise InputError(f"--class-weight is balanced, or weights such as spam=5,ham=1, not {text!r}.") from None


def _in_memory(kind: str, dataset: "Dataset", given: dict[str, Any], seed: int | None, reading: DataOptions) -> "Model":
    from ironsketch.training.sample import read_sample, read_unlabelled, with_fixed_widths
    from ironsketch.training.settings import draw_seed

    seed, sample = draw_seed(seed), read_sample(dataset)
    if kind == "compact":
        from ironsketch.harden.compact import CompactSettings, fit_compact

        trained = fit_compact(CompactSettings(random_state=seed, text=dataset.text_columns, **given), *sample[:3])
    else:
        from ironsketch.training import kernel

        rows, threat = (with_fixed_widths([sample.inputs])[0], sample.labels, sample.codes), given.get("threat")
        if kind == "prototypes":
            epochs = given.get("epochs", "auto")
            trained = kernel.fit_prototype_model(
                *rows,
                n_prototypes=given.get("prototypes", 500),
                threat=threat,
                epochs=15 if epochs == "auto" else epochs,
                seed=seed,
            )
        else:
            metric = given.get("metric") or {"Linf": "linf", "L1": "l1"}.get(type(threat).__name__, "l2")
            others = (
                read_unlabelled(
                    reading.open([given["unlabelled"]], dataset.layout, labelled=False, classes=sample.labels.spellings)
                )
                if "unlabelled" in given
                else None
            )
            trained = kernel.fit_spectral_model(
                *rows, graph=kernel.GraphSettings(graph=given.get("graph", "knn"), metric=metric), seed=seed,
                n_components=given.get("components", 20), n_landmarks=given.get("landmarks"), unlabelled=others,
            )  # fmt: skip
    return replace(trained, layout=dataset.layout, training=trained.training | {"rows_in_data": sample.total})
