"""Votes that are certified against poisoning: their accuracy, and their speed beside one model and bagging."""

import resource
import time

import numpy as np

import ironsketch as isk
from benchmarks import corpora
from benchmarks.by_hand import bagging
from benchmarks.harness import duration, print_header, print_row, race

MEMBERS = 201


def accuracy() -> None:
    print_header(
        "Ensembles", ["Data", "Members", "Bytes", "Rows poisoned", "Clean", "Certified", "Lowest clean recall"]
    )
    for name, member, members, rows in (
        ("reviews", isk.WMSketch(), 401, 20),
        ("reviews", isk.WMSketch(budget="8KB"), MEMBERS, 20),
        ("sms", isk.WMSketch(), 21, 3),
    ):
        X, y, *test = corpora.labelled_texts(name)
        model = isk.Ensemble(member, n_members=members, random_state=0).fit(X, y)
        proof = isk.certify(model, *test, isk.Poison(rows=rows))
        shares = proof.clean_accuracy, proof.accuracy, min(proof.clean_recall.values())
        print_row(name, members, f"{model.nbytes_:,}", rows, *(f"{100 * share:.1f}" for share in shares))


def speed(rows: int | None = None) -> None:
    """Both sides start from the raw texts."""
    X, y, X_test, _ = (part[:rows] for part in corpora.reviews())
    single = isk.WMSketch(budget="8KB", random_state=0)
    vote, bagged = isk.Ensemble(single, n_members=MEMBERS), bagging(MEMBERS, len(y))
    print_header(
        f"{MEMBERS} members on reviews", ["Job", "Ours", "One model", "Ours / one", "Bagging", "Bagging / ours"]
    )
    for job, run in (("fit", lambda model: model.fit(X, y)), ("predict", lambda model: model.predict(X_test))):
        jobs = (lambda model=model, run=run: run(model) for model in (vote, single, bagged))
        ours, one, peer = (cost.seconds for cost in race(*jobs))
        print_row(job, duration(ours), duration(one), f"{ours / one:.1f}", duration(peer), f"{peer / ours:.1f}")


def digits(rows: int = 60_000) -> None:
    """Run it by itself, since the peak is the whole process's."""
    X, y, X_test, y_test = (part[:rows] for part in corpora.mnist())
    started = time.perf_counter()
    model = isk.SpectralClassifier(n_voters=rows // 15, graph="mutual", random_state=0).fit(X, y)
    proof = isk.certify(model, X_test, y_test, isk.Poison(labels=rows * 3 // 100))
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    columns = ["Voters", "Labels changed", "Clean", "Certified", "Median withstood", "Fit and certify", "Peak MB"]
    print_header("MNIST with changed labels", columns)
    shares = (f"{100 * share:.1f}" for share in (proof.clean_accuracy, proof.accuracy))
    print_row(model.n_voters, proof.threat.budget, *shares, np.median(proof.radius) - 1, duration(seconds), round(peak))
