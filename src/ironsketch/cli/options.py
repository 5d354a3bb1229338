"""Options that several commands share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, Token

from ironsketch.errors import InputError

if TYPE_CHECKING:
    from ironsketch.readers.batch import Layout
    from ironsketch.readers.dataset import Dataset
    from ironsketch.readers.options import ReadOptions
    from ironsketch.threats.threat import Threat

DataPaths = Annotated[list[Path], Parameter(help="Data files, a folder of class folders, or - for standard input.")]
ModelPath = Annotated[Path, Parameter(help="A model file.")]
ClassifierPath = Annotated[Path, Parameter(help="A model file, or a scikit-learn model saved by skops or joblib.")]
Signed = Annotated[str | None, Parameter(allow_leading_hyphen=True)]  # -1 is a value, not an option
Repeated = Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True, show_default=False)]
Json = Annotated[bool, Parameter(help="Print one JSON object in place of the table.")]
Scheduler = Annotated[
    str | None, Parameter(help="Run on the Dask cluster at this address, such as tcp://127.0.0.1:8786.")
]
Seed = Annotated[int | None, Parameter(help="Makes the run repeatable.")]
Toward = Annotated[
    Signed,
    Parameter(
        help="Of two labels, the one that numbers above 0 point to. By default it is the model's --positive, or the "
        "only label that attacked in training, or else the second."
    ),
]


def share(text: str) -> float:
    """0.02 or 2%."""
    # Moving the exponent gives the very float of 0.007, which dividing 0.7 by 100 does not.
    return float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)


def _share_option(_: Any, tokens: Sequence[Token]) -> float:
    try:
        return share(tokens[0].value)
    except ValueError:
        raise ValueError("it is a share, such as 0.02 or 2%.") from None


Share = Annotated[float, Parameter(converter=_share_option)]
OptionalShare = Annotated[float | None, Parameter(converter=_share_option)]


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """How to read the files.

    Args:
        label: The label column: a name, or a position from 0 (-1 is the last).
        text: A column to read as text. Repeat it for several.
        category: A column of numbers to read as categories. Repeat it for several.
        ignore: A column to leave out, such as an identifier. Repeat it for several.
        format: Such as csv, jsonl, text, fasttext, libsvm or vw, if the file does not show it.
        encoding: The text encoding, if not UTF-8.
        header: Whether the first row names the columns, if the file does not show it.
    """

    label: Signed = None
    text: Repeated = ()
    category: Repeated = ()
    ignore: Repeated = ()
    format: str | None = None
    encoding: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None

    def open(
        self,
        paths: list[Path],
        layout: "Layout | None" = None,
        *,
        labelled: bool = True,
        classes: tuple[str, ...] = (),
        tags: bool = False,
    ) -> "Dataset":
        """The files, read like an earlier file if its layout is given."""
        from ironsketch.readers.dataset import Dataset

        return Dataset(paths, self.options(layout=layout, labelled=labelled, classes=classes, tags=tags))

    def options(self, **more: Any) -> "ReadOptions":
        from ironsketch.readers.options import ReadOptions

        return ReadOptions(**asdict(self), **more)


@Parameter(name="*", group="scikit-learn models")
@dataclass(frozen=True, kw_only=True)
class TrustOptions:
    """What a model file may run as it loads.

    Args:
        trust_pickle: Load a joblib or pickle file. This runs the code in it, so use it only on files that you trust.
        trust_type: A type in a skops file to load although skops does not trust it. Repeat it for several.
    """

    trust_pickle: bool = False
    trust_type: Repeated = ()

    def load(self, path: Path) -> Any:
        from ironsketch.interop.saved import load_classifier

        return load_classifier(path, trust_pickle=self.trust_pickle, trusted_types=self.trust_type)


@Parameter(name="*", group="Threat")
@dataclass(frozen=True, kw_only=True)
class ThreatOptions:
    """What the attacker may do.

    Args:
        threat: linf:0.1, l2:1.58, l1:5, l0:3, words:add=10,remove=0, typos:5, poison:rows=20, or a TOML file of
            column rules.
        bounds: The range that features stay in, such as 0,1.
        mask: The features that may change, such as amount,age or 1-100.
        step: Features move by whole multiples of this.
        attackers: A label whose rows attack. Repeat it for several. By default all do.
    """

    threat: str | None = None
    bounds: Signed = None
    mask: str | None = None
    step: str | None = None
    attackers: Repeated = ()

    def parsed(self) -> "Threat | None":
        from ironsketch.threats.parsing import parse_threat

        if self.threat is not None:
            return parse_threat(
                self.threat, bounds=self.bounds, mask=self.mask, step=self.step, attackers=self.attackers
            )
        if self != NO_THREAT:
            raise InputError("--bounds, --mask, --step and --attackers go with --threat.")
        return None

    def required(self) -> "Threat":
        if (threat := self.parsed()) is None:
            raise InputError("Say what the attacker may do, such as --threat linf:0.1 or --threat words:add=10.")
        return threat


DEFAULT_DATA, NO_THREAT, NO_TRUST = DataOptions(), ThreatOptions(), TrustOptions()


def number_list(text: str, option: str, kind: Any = float) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{option} takes {'whole ' * (kind is int)}numbers with commas between them, not {text!r}."
        ) from None
