"""Commands on files, each beside a script or another program. Both are timed as whole processes."""

import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import tfidf, vowpal
from benchmarks.cases import rows as data
from benchmarks.cases.case import Jobs, cost, peer
from benchmarks.cases.files import FORMATS, written
from benchmarks.cases.models import MEMBERS, TRAINING_ROWS, scorecard_of, trained
from benchmarks.harness import IRONSKETCH, SCRATCH, command

_OUTPUT = Path(SCRATCH.name, "output")


class Learner(NamedTuple):
    options: str  # of `ironsketch train`
    theirs: str  # the script's model, in the words of by_hand.py


def _ours(words: str, *paths: Path) -> Callable:
    """Each {} in the words takes a path."""
    places = iter(paths)
    return command(*IRONSKETCH, *(next(places) if word == "{}" else word for word in words.split()))


def _script(kind: str, rows: int, code: str, model: Path) -> Callable:
    """The code has the rows as X and y, and the paths `kept` and `output`."""
    start = "import joblib, sys; from benchmarks.by_hand import *; path, kept, output = sys.argv[1:]"
    return command(
        sys.executable, "-c", f"{start}; {FORMATS[kind].reader}; {code}", written(kind, rows), model, _OUTPUT
    )


def _model_paths() -> tuple[Path, Path]:
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    return folder / "ours.isk", folder / "theirs.model"


def training(rows: int, kind: str, learner: Learner, models: tuple[Path, Path] | None = None) -> Jobs:
    ours, theirs = models or _model_paths()
    return (
        _ours(f"train {{}} -o {{}} --seed 0 {learner.options}", written(kind, rows), ours),
        _script(kind, rows, f"joblib.dump({learner.theirs}.fit(X, y), kept)", theirs),
    )


@functools.cache
def _saved(kind: str, learner: Learner) -> tuple[Path, Path]:
    models = _model_paths()
    for job in training(TRAINING_ROWS, kind, learner, models):
        job()
    return models


def with_model(rows: int, kind: str, learner: Learner, words: str, code: str) -> Jobs:
    """The words take the model, the rows and the output. The code has its own as `model`."""
    ours, theirs = _saved(kind, learner)
    return (
        _ours(words, ours, written(kind, rows), _OUTPUT.with_suffix(".isk")),
        _script(kind, rows, f"model = joblib.load(kept); {code}", theirs),
    )


def exporting(columns: int) -> Jobs:
    model, path = scorecard_of(columns), Path(SCRATCH.name, "card.isk")
    model.save(path)
    return _ours("export {} -o {}", path, _OUTPUT.with_suffix(".h")), _ours("inspect {}", path)


def auditing_skops(rows: int) -> Jobs:
    import skops.io

    path = Path(SCRATCH.name, "tfidf.skops")
    skops.io.dump(*trained(data.messages, tfidf.pipelines()["Tf-idf, logistic"]), path)
    return (
        _ours(f"audit {{}} {{}} {_ADDED}", path, written("messages", rows)),
        _script("messages", rows, "import skops.io; print(skops.io.load(kept).score(X, y))", path),
    )


def training_vowpal(rows: int) -> Jobs:
    return vowpal.trainers(written("vw", rows), *_model_paths())


def predicting_vowpal(rows: int) -> Jobs:
    models = _model_paths()
    for job in vowpal.trainers(written("vw", TRAINING_ROWS), *models):
        job()
    return vowpal.predictors(written("vw", rows), *models)


def training_fasttext(rows: int, options: str, settings: str) -> Jobs:
    path, (ours, theirs) = written("fasttext", rows), _model_paths()
    fit = f"fasttext.train_supervised(sys.argv[1], dim=2, epoch=1, thread=2, verbose=0, bucket=2**18, {settings})"
    return (
        _ours(f"train {{}} -o {{}} --epochs 1 {options}", path, ours),
        command(sys.executable, "-c", f"import fasttext, sys; {fit}.save_model(sys.argv[2])", path, theirs),
    )


_SCRIPT, _SCORING = "a scikit-learn script", "a script that only predicts"
_UNHARDENED = "a script that does not harden"
_ADDED, _TYPOS = "--threat words:add=10 --attackers spam", "--threat typos:5 --attackers spam"
# With words alone, fastText can stop with "Encountered NaN".
_FASTTEXT_PAIRS, _FASTTEXT_NGRAMS = ("--word-pairs", "wordNgrams=2"), ("--char-ngrams", "minn=1, maxn=4")

_LINEAR = Learner("--epochs 1", "one_pass()")
_WORDS = Learner("--epochs 1", "one_pass(word_hashing())")
_CARD = "csv", Learner("--model scorecard", "stumps()")
_HARD_CARD = "csv", Learner("--model scorecard --threat linf:0.1", "stumps()")
_CHARACTERS = "messages", Learner("--epochs 1 --char-ngrams", "one_pass(character_hashing())")
_TYPO_FILTER = "messages", Learner(f"--budget 4KB {_TYPOS}", "one_pass(character_hashing())")
_VOTE = "messages", Learner(f"--members {MEMBERS} --budget 8KB --epochs 5", f"bagging({MEMBERS}, len(y))")
_TABLE, _TEXT = ("csv", _LINEAR), ("messages", _WORDS)

_PREDICT = "predict {} {}", r"print('\n'.join(map(str, model.predict(X).tolist())))"
_EXPLAIN = (
    "predict {} {} --explain 3",
    r"rows = zip(model.predict(X).tolist(), explain_columns(model, X, 3)); "
    r"print('\n'.join(str(label) + '\t%s\t%.6g' * 4 % sum(terms, ()) for label, terms in rows))",
)
_EVALUATE = "evaluate {} {}", "print(measures(model, X, y))"
_THRESHOLD = (
    "threshold {} {} -o {} --positive 1 --max-false-alarms 0.01",
    "joblib.dump((model, threshold(model, X, y, 0.01)), output)",
)
_LEARN_ON = "train --from {} {} -o {}", "joblib.dump(learn_on(model, X, y), output)"
_LINF = (
    "audit {} {} --threat linf:0.1",
    "fall = 0.1 * abs(model[1].coef_ / model[0].scale_).sum(); "
    "print(np.mean(model.decision_function(X) * (2 * y - 1) > fall))",
)


def _audit(threat: str) -> tuple[str, str]:
    return f"audit {{}} {{}} {threat}", "print(model.score(X, y))"


_ROWS = {"csv": 100_000, "csv.gz": 50_000, "parquet": 100_000, "feather": 100_000, "jsonl": 30_000, "json": 30_000}
_ROWS |= {"arff": 50_000, "workbook": 3000, "libsvm": 20_000, "npz": 100_000, "idx": 100_000}

CASES = [
    *(peer(f"`ironsketch train`, {kind}", _SCRIPT, rows, training, kind, _LINEAR) for kind, rows in _ROWS.items()),
    peer("`ironsketch train`, a folder a class", _SCRIPT, 1000, training, "folders", _WORDS),
    peer("`ironsketch train`, vw", "Vowpal Wabbit", 50_000, training_vowpal),
    peer("`ironsketch train`, fasttext, word pairs", "fastText", 50_000, training_fasttext, *_FASTTEXT_PAIRS),
    peer("`ironsketch train --char-ngrams`", "fastText", 30_000, training_fasttext, *_FASTTEXT_NGRAMS),
    peer("`ironsketch train --model scorecard`", _SCRIPT, 20_000, training, *_CARD),
    cost("`ironsketch train --model scorecard --threat`", _UNHARDENED, 10_000, training, *_HARD_CARD),
    cost("`ironsketch train --threat typos:5`", _UNHARDENED, 380, training, *_TYPO_FILTER),
    peer("`ironsketch train --members`", _SCRIPT, 10_000, training, *_VOTE),
    peer("`ironsketch train --from`", _SCRIPT, 20_000, with_model, *_TEXT, *_LEARN_ON),
    peer("`ironsketch predict`, csv", _SCRIPT, 100_000, with_model, *_TABLE, *_PREDICT),
    peer("`ironsketch predict`, libsvm", _SCRIPT, 20_000, with_model, "libsvm", _LINEAR, *_PREDICT),
    peer("`ironsketch predict`, vw", "Vowpal Wabbit", 50_000, predicting_vowpal),
    peer("`ironsketch predict`, scorecard", _SCRIPT, 20_000, with_model, *_CARD, *_PREDICT),
    peer("`ironsketch predict`, character n-grams", _SCRIPT, 2000, with_model, *_CHARACTERS, *_PREDICT),
    peer("`ironsketch predict`, ensemble", _SCRIPT, 10_000, with_model, *_VOTE, *_PREDICT),
    peer("`ironsketch predict --explain`", _SCRIPT, 20_000, with_model, *_TABLE, *_EXPLAIN),
    peer("`ironsketch evaluate`", _SCRIPT, 100_000, with_model, *_TABLE, *_EVALUATE),
    peer("`ironsketch threshold`", _SCRIPT, 100_000, with_model, *_TABLE, *_THRESHOLD),
    cost("`ironsketch audit`, csv", "a script that only checks margins", 100_000, with_model, *_TABLE, *_LINF),
    cost("`ironsketch audit`, scorecard", _SCORING, 20_000, with_model, *_CARD, *_audit("--threat linf:0.1")),
    cost("`ironsketch audit`, words", _SCORING, 10_000, with_model, *_TEXT, *_audit(_ADDED)),
    cost("`ironsketch audit`, typos", _SCORING, 380, with_model, *_TYPO_FILTER, *_audit(_TYPOS)),
    cost("`ironsketch audit`, poison", _SCORING, 10_000, with_model, *_VOTE, *_audit("--threat poison:rows=3")),
    cost("`ironsketch audit`, tf-idf in a skops file", _SCORING, 380, auditing_skops),
    cost("`ironsketch export`, scorecard (n columns)", "`ironsketch inspect`", 10, exporting),
]
