"""Speed beside the fastest peer, for the main jobs."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.linalg import subspace_angles
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import SpectralEmbedding

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import IRONSKETCH, command, duration, once, print_header, print_row, race
from benchmarks.peers import PAPER, art_attack, one_pass_sgd, paper_grid


def compare(job: str, ours: Callable, peer: str, *peers: Callable, calls: int = 1, rounds: int = 15) -> None:
    own, *others = race(ours, *peers, rounds=rounds)
    best = min(cost.seconds for cost in others)
    print_row(job, duration(own.seconds / calls), peer, duration(best / calls), f"{best / own.seconds:.2f}x")


def training() -> None:
    compare("`reproduce()`", isk.reproduce, "NumPy + SGDClassifier", lambda: paper_grid(1), lambda: paper_grid(2))
    X, y = corpora.word_pairs()
    for size in (2**16, 2**18):  # the smaller fits a core's L2 cache; the larger is the default
        shallow = isk.WMSketch(size=size, **PAPER)
        hashed = (X @ shallow.fit(X, y).projection_matrix(X.shape[1]).T).tocsr().sorted_indices()
        passes = [lambda rows=rows: one_pass_sgd().fit(rows, y) for rows in (hashed, hashed.astype(np.float32))]
        sgd, one_pass = ("SGDClassifier, hashed beforehand", *passes), partial(shallow.fit, X, y)
        compare(f"`WMSketch(size={size})`, one sparse pass", one_pass, *sgd, rounds=40)
    deep, active = isk.WMSketch(depth=4, **PAPER), isk.AWMSketch(size=1024, active=512, **PAPER)
    compare("The same at depth 4", lambda: deep.fit(X, y), "depth 1", one_pass, rounds=40)
    compare("`AWMSketch(size=1024, active=512)`", lambda: active.fit(X, y), *sgd)
    texts, labels, *_ = corpora.reviews()
    vectorizer = HashingVectorizer(n_features=2**18, binary=True, norm=None, dtype=np.float32)
    peer = "HashingVectorizer + SGDClassifier", lambda: one_pass_sgd().fit(vectorizer.transform(texts), labels)
    compare("One pass over raw text", lambda: isk.WMSketch(epochs=1).fit(texts, labels), *peer)


def predicting_and_certifying() -> None:
    X, y, X_test, y_test = isk.datasets.load_mnist_3v7()
    ours, theirs, rows = isk.WMSketch().fit(X, y), one_pass_sgd().fit(X, y), list(X_test[:, None])
    peer = "SGDClassifier", lambda: [theirs.predict(row) for row in rows]
    compare("`predict` on one row", lambda: [ours.predict(row) for row in rows], *peer, calls=len(rows))
    model, threat = LogisticRegression().fit(X, y), isk.Linf(0.1, bounds=(0, 1))
    peer = "ART's default PGD", lambda: art_attack(model, X_test, y_test, np.inf, 0.1)
    compare("`certify`, bounded `Linf`, with radii", lambda: isk.certify(model, X_test, y_test, threat), *peer)
    texts, labels, test_texts, test_labels = corpora.reviews()
    for model in isk.WMSketch(random_state=0), isk.CompactClassifier(budget="8KB", random_state=0):
        model.fit(texts, labels)

        def certify_afresh(model: isk.WMSketch = model) -> object:
            model._refresh()  # forget the strings that the last round found
            return isk.certify(model, test_texts, test_labels, isk.Words(add=10))

        job = f"`certify`, `Words(add=10)`, `{type(model).__name__}`"
        compare(job, certify_afresh, "our own `predict`", lambda model=model: model.predict(test_texts))


def spectral() -> None:
    X = corpora.mnist()[0][:10_000]
    graphs = {
        "neighbour": (
            isk.SpectralFeatures(random_state=0),
            {"n_neighbors": 10, "n_jobs": -1},
            [("lobpcg", X), ("amg", X), ("arpack", X)],
        ),
        "Gaussian": (
            isk.SpectralFeatures(graph="gaussian", gamma=0.1, random_state=0),
            {"affinity": "rbf", "gamma": 0.1},
            [("lobpcg", X.astype(float)), ("arpack", X)],
        ),
    }
    for name, (ours, settings, solvers) in graphs.items():
        (own,), right = race(lambda ours=ours: ours.fit(X), rounds=4), {}
        for solver, rows in solvers:
            peer = SpectralEmbedding(20, eigen_solver=solver, random_state=0, **settings)
            seconds = once(lambda peer=peer, rows=rows: peer.fit(rows)).seconds
            if subspace_angles(ours.embedding_, peer.embedding_).max() < 0.02:
                right[solver] = seconds
        solver = min(right, key=right.get)
        print_row(
            f"`SpectralFeatures`, {name} graph",
            duration(own.seconds),
            f"SpectralEmbedding, {solver}",
            duration(right[solver]),
            f"{right[solver] / own.seconds:.2f}x",
        )


def big_files() -> None:
    print_header("Big files, whole process", ["Job", "Ours", "Peak MB", "Vowpal Wabbit", "Ratio"])
    X, y = corpora.word_pairs()
    rows = [
        " ".join(map("{}:{:.4f}".format, X.indices[start:end], X.data[start:end]))
        for start, end in zip(X.indptr, X.indptr[1:], strict=False)
    ]
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, model = (Path(folder, name) for name in ("rows.svm", "rows.vw", "m.isk"))
        train = command(*IRONSKETCH, "train", ours, "--epochs", "1", "-o", model)
        vw = [sys.executable, "-m", "vowpalwabbit", "-d", theirs, "--loss_function", "logistic", "--quiet"]
        for gigabytes in (0.4, 4, 10):
            for path, bar in ((ours, ""), (theirs, "| "))[: 1 if gigabytes == 10 else 2]:
                once_over = "".join(f"{label} {bar}{row}\n" for label, row in zip(y, rows, strict=True)).encode()
                with path.open("wb") as file:
                    file.writelines([once_over] * round(gigabytes * 1e9 / len(once_over)))
            own, *peers = race(
                train,
                *[command(*vw), command(*vw, "--sgd")] * (gigabytes < 10),
                rounds=3,
                seconds=10,
            )
            best = min((cost.seconds for cost in peers), default=0)
            job = f"`train --epochs 1`, {ours.stat().st_size / 1e9:.1f} GB of LIBSVM"
            print_row(
                job,
                duration(own.seconds),
                round(own.megabytes),
                *([duration(best), f"{best / own.seconds:.2f}x"] if peers else ["", ""]),
            )
            theirs.unlink(missing_ok=True)
        for count in (10**5, 10**6, 10**7):
            frame, labels = corpora.mixed_table(min(count, 10**6))
            frame.assign(label=labels).to_csv(table := Path(folder, "rows.csv"), index=False)
            command(*IRONSKETCH, "train", table, "-o", model)()
            (own,) = race(
                command(
                    *IRONSKETCH,
                    "audit",
                    model,
                    *[table] * max(count // 10**6, 1),
                    "--threat",
                    "linf:0.1",
                    "--bounds=-1e6,1e6",
                ),
                rounds=2,
            )
            print_row(f"`audit`, {count:,} rows of CSV", duration(own.seconds), round(own.megabytes), "", "")


def main() -> None:
    print_header("Beside the fastest peer", ["Job", "Ours", "Peer", "Peer's time", "Ratio"])
    training()
    predicting_and_certifying()
    spectral()
