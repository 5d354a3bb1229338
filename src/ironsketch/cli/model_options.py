"""The model settings of `ironsketch train`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ironsketch.cli.options import OptionalShare, Signed
from ironsketch.errors import InputError
from ironsketch.kinds.flags import flag

if TYPE_CHECKING:
    from ironsketch.kinds.table import Kind

# Spelled out, so that --help need not load the kinds.
KindName = Literal["auto", "linear", "wm", "awm", "compact", "scorecard", "spectral", "prototypes", "ensemble"]


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Settings that some kinds of model take, under their names in Python.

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
        shuffle: Whether to shuffle the rows, as by default.
        fit_intercept: Whether to learn an intercept, as by default.
        classes: All labels, such as ham,spam, for a pipe in which some come late.
        word_pairs: Text also gives adjacent pairs of words.
        word_counts: A word counts as often as it occurs.
        char_ngrams: Read text as runs of characters, as by default under typos and for text without spaces.
        positive: The label that raises an alarm.
        max_false_alarms: The largest share of other rows that may raise one, such as 0.005 or 0.5%.
        n_members: Train a vote of this many linear, wm or awm models, which can be certified against poisoning.
        n_prototypes: How many prototypes.
        n_components: Eigenvectors in a spectral model.
        n_landmarks: Keep this many means in a spectral model, in place of all rows.
        n_voters: A spectral model lets this many nearest rows vote, and can be certified against changed labels.
        graph: The graph of a spectral model.
        laplacian: The graph's Laplacian.
        n_neighbors: Neighbours in a knn graph.
        threshold: The longest edge of a threshold graph.
        gamma: How fast a gaussian graph's weights fall.
        extension_gamma: The same for new rows.
        metric: The graph's metric; by default the threat's.
        scale_columns: Whether a spectral or prototype model scales its columns. By default, if they are unlike.
        unlabelled: More rows for a spectral model's graph.
        resume: Go on from the checkpoint of a run that was stopped.
        copies: How many copies learn at once on a cluster.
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
    class_weight: Signed = None
    shuffle: Annotated[bool | None, Parameter(negative="--no-shuffle")] = None
    fit_intercept: Annotated[bool | None, Parameter(negative="--no-fit-intercept")] = None
    classes: Signed = None
    word_pairs: bool | None = None
    word_counts: bool | None = None
    char_ngrams: Annotated[bool | None, Parameter(negative="--no-char-ngrams")] = None
    positive: Signed = None
    max_false_alarms: OptionalShare = None
    n_members: Annotated[int | None, Parameter(name=("--members", "--n-members"))] = None
    n_prototypes: int | None = None
    n_components: int | None = None
    n_landmarks: int | None = None
    n_voters: int | None = None
    graph: Literal["knn", "mutual", "gaussian", "threshold"] | None = None
    laplacian: Literal["normalized", "unnormalized"] | None = None
    n_neighbors: int | None = None
    threshold: float | None = None
    gamma: float | None = None
    extension_gamma: float | None = None
    metric: Literal["l2", "linf", "l1"] | None = None
    scale_columns: Annotated[bool | None, Parameter(negative="--no-scale-columns")] = None
    unlabelled: Path | None = None
    resume: bool | None = None
    copies: int | None = None

    def given(self) -> dict[str, Any]:
        """The settings that the user gave, parsed."""
        parsed = {
            "class_weight": None if self.class_weight is None else _class_weights(self.class_weight),
            "classes": [label.strip() for label in self.classes.split(",")] if self.classes else None,
        }
        return {name: value for name, value in (asdict(self) | parsed).items() if value is not None}


NO_SETTINGS = ModelOptions()


def check_options(kind: "Kind", given: dict[str, Any]) -> None:
    from ironsketch.kinds.table import AUTO, KINDS

    for name in sorted(name for name in given if not kind.accepts(name)):
        kinds = ", ".join(other.name for other in KINDS.values() if other.accepts(name))
        subject = "Without --model, it" if kind is AUTO else f"{kind.with_article.capitalize()} model"
        raise InputError(f"{subject} takes no {flag(name, given[name])}, which goes with --model {kinds}.")
    if "budget" in given and given.keys() & {"size", "active"}:
        raise InputError("--budget decides --size and --active; give one or the others.")


def check_learning_on(given: dict[str, Any], **others: object) -> None:
    """Refuse the options that --from leaves to the earlier model."""
    from ironsketch.training.online import ADJUSTABLE

    named = {*given, *(name for name, value in others.items() if value not in (None, (), "auto"))}
    for name in sorted(named - {*ADJUSTABLE, "resume"}):
        raise InputError(f"{flag(name, given.get(name))} does not go with --from: the earlier model's settings stay.")


def _class_weights(text: str) -> dict[str, float] | str:
    if text == "balanced":
        return text
    try:
        return {label: float(weight) for label, weight in (part.rsplit("=", 1) for part in text.split(","))}
    except ValueError:
        raise InputError(f"--class-weight is balanced, or weights such as spam=5,ham=1, not {text!r}.") from None
