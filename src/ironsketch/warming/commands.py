"""The command lines that `warm` runs: each kind of model on each input, under each threat.

Some combinations do not exist, such as a scorecard of text. The command refuses those at once, so no list of them is
kept here.
"""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ironsketch.kinds.table import KINDS, Kind
from ironsketch.threats.catalogue import NORMS
from ironsketch.warming.inputs import INPUTS, LINE, ROWS, WIDE, Input, class_codes

Main = Callable[[list[str]], int]

_BOUNDS = "--bounds=-9999,9999"
NUMBER_THREATS = ("linf:1", *(f"{name}:1 {_BOUNDS}" for name in NORMS), "l2:1", "rules.toml", "at-most.toml")
TEXT_THREATS = ("words:add=2,remove=1", "typos:1")
ANY_INPUT_THREATS = ("poison:rows=1", "poison:labels=1")
# Options that change which kernels run, for the kinds that take the setting.
_VARIANTS = {"mode": "--mode recovery --depth 3", "budget": "--budget 512", "n_voters": "--n-voters 3"}
_TEXT_VARIANTS = {"word_pairs": "--word-pairs", "char_ngrams": "--char-ngrams"}
_QUICK = {"epochs": "--epochs 2", "n_members": "--members 3", "n_prototypes": "--n-prototypes 4"}
_TEST_ROWS = 6
_ROWS_TO_CHOOSE_A_KIND = 600
_LINE_ROWS = 800  # too many for the dense eigensolver


@dataclass(frozen=True)
class CommandJob:
    """Groups of commands to run in an empty folder. A group's first must succeed for its others to run."""

    name: str
    input: Input
    classes: int
    groups: tuple[tuple[str, ...], ...]
    rows: int = ROWS

    def run(self, main: Main) -> None:
        train, test = self.input.file, f"test-{self.input.file}"
        self.input.write(Path(train), class_codes(self.classes, self.rows))
        self.input.write(Path(test), class_codes(self.classes, _TEST_ROWS))
        Path("rules.toml").write_text(self.input.rules)
        Path("at-most.toml").write_text(f"at_most = 1\n{self.input.rules}")
        for group in self.groups:
            first, *others = (shlex.split(line.replace("TRAIN", train).replace("TEST", test)) for line in group)
            if main(first) == 0:
                for command in others:
                    main(command)


def command_jobs() -> Iterator[CommandJob]:
    for classes in (2, 3):
        for data in INPUTS:
            for kind in KINDS.values():
                plain = [*_plain(kind, data)]
                groups = (*(plain if classes == 2 else plain[:1]), *_hardened(kind, data))
                yield CommandJob(f"{kind.name} on {data.file}, {classes} classes", data, classes, groups)
    for data in INPUTS:
        yield CommandJob(f"studies of {data.file}", data, 2, tuple(_studies(data)), _ROWS_TO_CHOOSE_A_KIND)
    graph = "train TRAIN -o model.isk --seed 0 --model spectral", "predict model.isk TEST"
    yield CommandJob(f"a large graph of {LINE.file}", LINE, 2, (graph,), _LINE_ROWS)
    for data in WIDE:
        yield CommandJob(f"a graph of {data.file}", data, 2, (graph, ("geometry TRAIN",)))
    yield CommandJob("the bundled digits", INPUTS[0], 2, (("reproduce --sizes 4 --depths 1,2 --n-seeds 2",),))


def threats_on(data: Input) -> list[str]:
    return [*NUMBER_THREATS * bool(data.rules), *TEXT_THREATS * data.has_text]


def _train(kind: Kind, data: Input, options: str) -> str:
    quick = " ".join(option for setting, option in _QUICK.items() if kind.accepts(setting))
    return f"train TRAIN {data.options} -o model.isk --seed 0 --model {kind.name} {quick} {options}"


def _plain(kind: Kind, data: Input) -> Iterator[tuple[str, ...]]:
    variants = _VARIANTS | (_TEXT_VARIANTS if data.has_text else {})
    for options in ["", *(options for setting, options in variants.items() if kind.accepts(setting))]:
        threats = [threat for threat in threats_on(data) if not options or threat in (NUMBER_THREATS[0], *TEXT_THREATS)]
        yield (
            _train(kind, data, options),
            "predict model.isk TEST",
            "predict model.isk TEST --explain 1",
            "evaluate model.isk TEST",
            "inspect model.isk",
            "threshold model.isk TRAIN --positive 1 --max-false-alarms 0.2 -o other.isk",
            "export model.isk -o model.h",
            "train TEST --from model.isk -o other.isk",
            *(f"audit model.isk TEST --threat {threat} --train TRAIN" for threat in (*threats, *ANY_INPUT_THREATS)),
        )


def _hardened(kind: Kind, data: Input) -> Iterator[tuple[str, ...]]:
    threats = [f"--threat {threat} --attackers 1" for threat in threats_on(data) if kind.accepts("threat")]
    for threat in threats:
        yield _train(kind, data, threat), f"audit model.isk TEST {threat}"
    if threats and kind.accepts("budget"):  # a tight budget has shorter ids
        yield (_train(kind, data, f"{threats[0]} {_VARIANTS['budget']}"),)


def _studies(data: Input) -> Iterator[tuple[str, ...]]:
    threat = f"--threat {threats_on(data)[0]}"
    yield "train TRAIN -o model.isk --seed 0", f"audit model.isk TEST {threat} --train TRAIN --report audit.html"
    yield ("train TRAIN -o model.isk --seed 0 --budget 256 --positive 1 --max-false-alarms 0.1",)
    yield (f"sweep TRAIN {threat} --budgets 256 --n-seeds 1",)
    yield ("geometry TRAIN",)
    yield ("reproduce --train TRAIN --test TEST --sizes 4 --depths 1,2 --n-seeds 2",)
