"""Word certificates through tf-idf: the bound beside the attack, and its time beside the pipeline's own predict."""

from functools import partial

from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import duration, print_header, print_row, race

WORDS = (1, 3, 10)


def pipelines() -> dict:
    logistic = LogisticRegression(C=10, solver="liblinear", dual=True, random_state=0)
    return {
        "Tf-idf, logistic": make_pipeline(TfidfVectorizer(), logistic),
        "Sublinear, stop words, SVM": make_pipeline(
            TfidfVectorizer(sublinear_tf=True, stop_words="english"), LinearSVC(random_state=0)
        ),
        "Hashing, SVM": make_pipeline(HashingVectorizer(), LinearSVC(random_state=0)),
    }


def shares(model: object, X: list, y: object, threat: isk.Words) -> str:
    attack = isk.attack(model, X, y, threat)
    return f"{100 * (attack.accuracy - attack.gap):.2f} / {100 * attack.accuracy:.2f}"


def main(rows: int | None = None) -> None:
    columns = ["Data", "Pipeline", "Clean", *(f"Add {count}" for count in WORDS)]
    print_header("Tf-idf: accuracy in %, certified / under attack", columns)
    for task, data in (("SMS", corpora.sms()), ("Reviews", corpora.reviews())):
        (X, y, X_test, y_test), fitted = (part[:rows] for part in data), pipelines()
        if task == "SMS":
            fitted["Words and pairs, SVM"] = make_pipeline(
                TfidfVectorizer(ngram_range=(1, 2)), LinearSVC(random_state=0)
            )
        for name, model in fitted.items():
            clean = model.fit(X, y).score(X_test, y_test)
            cells = (shares(model, X_test, y_test, isk.Words(add=count)) for count in WORDS)
            print_row(task, name, f"{100 * clean:.2f}", *cells)
    print_header(f"Certifying {len(X_test):,} reviews against 10 words", ["Pipeline", "certify", "predict", "Ratio"])
    for name, model in fitted.items():
        jobs = partial(isk.certify, model, X_test, y_test, isk.Words(add=10)), partial(model.predict, X_test)
        ours, theirs = (cost.seconds for cost in race(*jobs, rounds=2, seconds=1))
        print_row(name, duration(ours), duration(theirs), f"{ours / theirs:.1f}x")
