"""Python calls, each paired with its peer on data of a given size."""

import os
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.manifold import SpectralEmbedding
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import SCRATCH, Pair
from benchmarks.peers import PAPER, art_attack, art_queries, one_pass_sgd


def garments(rows: int, classes: int = 2, layout: Callable = np.asarray) -> tuple[np.ndarray, np.ndarray]:
    X, y, *_ = corpora.fashion()
    return layout(X[:rows]), y[:rows] % classes


def texts(rows: int, long: bool) -> tuple[list[str], np.ndarray]:
    X, y, *_ = corpora.reviews() if long else corpora.sms()
    join = (lambda at: " ".join(X[(at + step) % len(X)] for step in range(20))) if long else lambda at: X[at % len(X)]
    return [join(at) for at in range(rows)], np.resize(y, rows)


def hashing(pairs: bool = False) -> HashingVectorizer:
    return HashingVectorizer(n_features=2**18, binary=True, norm=None, ngram_range=(1, 1 + pairs))


def table_steps() -> object:
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["c0", "c1", "c2"]), remainder=StandardScaler()
    )


def fitting(rows: int, data: Callable, ours: object, peer: object) -> Pair:
    X, y = data(rows)
    return lambda: ours.fit(X, y), lambda: peer.fit(X, y)


def predicting(rows: int, data: Callable, ours: object, peer: object) -> Pair:
    X, y = data(rows)
    ours.fit(X[:2000], y[:2000])
    peer.fit(X[:2000], y[:2000])
    return lambda: ours.predict(X), lambda: peer.predict(X)


def sketching(rows: int, settings: dict) -> Pair:
    X, y = (part[:rows] for part in corpora.word_pairs())
    ours = isk.WMSketch(**settings, **PAPER)
    hashed = (X @ ours.fit(X, y).projection_matrix(X.shape[1]).T).tocsr().sorted_indices()
    return lambda: ours.fit(X, y), lambda: one_pass_sgd().fit(hashed, y)


def in_small_batches(rows: int) -> Pair:
    batches = list(zip(*(np.split(part, rows // 100) for part in garments(rows)), strict=True))
    return tuple(
        lambda model=model: [model.partial_fit(*batch, classes=[0, 1]) for batch in batches]
        for model in (isk.OnlineLinear(), one_pass_sgd())
    )


def against_art(rows: int, call: Callable, threat: object, order: float, classes: int, steps: int) -> Pair:
    model, (X, y) = LogisticRegression().fit(*garments(1000, classes)), garments(rows, classes)
    return lambda: call(model, X, y, threat), lambda: art_attack(model, X, y, order, threat.eps, steps)


def sparse_radii(rows: int) -> Pair:
    model, (X, y) = LogisticRegression().fit(*garments(1000)), garments(rows)

    def by_sorting() -> np.ndarray:
        weights = np.where(y[:, None], model.coef_, -model.coef_)
        harms = np.sort(np.where(weights > 0, weights * X, weights * (X - 1)))[:, ::-1]
        return (harms.cumsum(axis=1) < (model.decision_function(X) * (2 * y - 1))[:, None]).sum(axis=1) + 1

    return lambda: isk.certify(model, X, y, isk.L0(3, bounds=(0, 1))), by_sorting


def column_radii(rows: int) -> Pair:
    frame, y = corpora.mixed_table(rows)
    model = isk.OnlineLinear().fit(frame[:5000], y[:5000])
    peer = make_pipeline(table_steps(), one_pass_sgd()).fit(frame, y)
    threat = isk.Columns(
        {f"n{at}": isk.Rule(down=3, up=5, step=1, min=0) for at in range(8)} | {"c0": isk.Rule(to="any")}
    )
    return lambda: isk.certify(model, frame, y, threat), lambda: [peer.predict(frame) for _ in range(10)]


def word_radii(rows: int, call: Callable) -> Pair:
    X, y = texts(rows, long=False)
    model, peer = isk.AWMSketch().fit(X, y), make_pipeline(CountVectorizer(), one_pass_sgd()).fit(X, y)
    return lambda: call(model, X, y, isk.Words(add=5, remove=2)), lambda: [peer.predict(X) for _ in range(10)]


def kernel_radii(rows: int) -> Pair:
    threat, (X, y) = isk.L2(1.0, bounds=(0, 1)), garments(rows, 10)
    model = isk.PrototypeClassifier(n_prototypes=100, threat=threat, epochs=2).fit(*garments(2000, 10))
    return lambda: isk.certify(model, X, y, threat), lambda: [model.predict(X) for _ in range(100)]


def compacting(rows: int, classes: int) -> Pair:
    (X, y), ours = (
        garments(rows, classes),
        isk.CompactClassifier(budget=128 * classes, threat=isk.Linf(0.05, bounds=(0, 1))),
    )
    peers = [SGDClassifier(penalty="l1", alpha=alpha, n_jobs=-1) for alpha in (1e-2, 3e-3, 1e-3, 3e-4)]
    return lambda: ours.fit(X, y), lambda: [peer.fit(X, y) for peer in peers]


def round_trip(cells: int) -> Pair:
    X, y = (part[:500] for part in corpora.word_pairs())
    ours, peer, path = isk.WMSketch(size=cells).fit(X, y), one_pass_sgd().fit(X[:, :cells], y), Path(SCRATCH.name, "m")

    def with_joblib() -> object:
        with path.open("wb") as file:
            joblib.dump(peer, file)
            os.fsync(file.fileno())
        return joblib.load(path)

    return lambda: ours.save(path) or isk.load(path), with_joblib


def sparse_classes(rows: int) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
    return corpora.word_pairs()[0][:rows], np.arange(rows) % 10


def querying(rows: int) -> Pair:
    model, (X, y), threat = LogisticRegression().fit(*garments(1000)), garments(rows), isk.Linf(0.05, bounds=(0, 1))
    return lambda: isk.attack(model, X, y, threat, isk.LabelQuery()), lambda: art_queries(model, X)


def auditing(rows: int) -> Pair:
    train, (X, y), threat = garments(2000), garments(rows), isk.Linf(0.05, bounds=(0, 1))
    model = LogisticRegression().fit(*train)
    return (
        lambda: isk.audit(model, X, y, threat, train=train).to_dict(),
        lambda: art_attack(model, X, y, np.inf, threat.eps),
    )


def extending(rows: int) -> Pair:
    known, X = garments(2000)[0], garments(rows)[0]
    ours = isk.SpectralFeatures().fit(known)
    peer = KNeighborsRegressor(10, weights="distance", n_jobs=-1).fit(known, ours.embedding_)
    return lambda: ours.transform(X), lambda: peer.predict(X)


def spectral_head(rows: int) -> Pair:
    X, y = garments(rows, 10)
    embedding = SpectralEmbedding(20, n_neighbors=10, eigen_solver="lobpcg", n_jobs=-1)
    peer = make_pipeline(StandardScaler(), LogisticRegression())
    return lambda: isk.SpectralClassifier().fit(X, y), lambda: peer.fit(embedding.fit_transform(X), y)


def matching(rows: int) -> Pair:
    X, y = garments(rows)

    def with_scipy() -> np.ndarray:
        close = pairwise_distances(X[y == 0], X[y == 1], n_jobs=-1) <= 5
        return maximum_bipartite_matching(scipy.sparse.csr_array(close))

    return lambda: isk.error_floor(X, y, isk.L2(2.5)), with_scipy


def bounding(rows: int) -> Pair:
    X = garments(rows)[0]

    def three_spectra() -> list:
        distances = pairwise_distances(X.astype(float))
        graphs = (np.exp(-0.05 * np.maximum(distances + shift, 0) ** 2) for shift in (-0.02, 0, 0.02))
        return [scipy.linalg.eigh(np.diag(graph.sum(axis=1)) - graph, subset_by_index=(0, 2)) for graph in graphs]

    return lambda: isk.feature_bounds(X, 0.01, gamma=0.05), three_spectra


def sweeping(rows: int) -> Pair:
    (X, y), alphas = garments(rows), np.geomspace(1e-4, 1e-1, 8)  # as many settings as kinds and budgets that fit
    peer = GridSearchCV(SGDClassifier(penalty="l1"), {"alpha": alphas}, cv=3, n_jobs=-1)
    return lambda: isk.sweep(X, y, isk.Linf(0.05, bounds=(0, 1)), budgets=[256, 1024]), lambda: peer.fit(X, y)


def exporting(columns: int, suffix: str) -> Pair:
    model, path = isk.OnlineLinear(epochs=1).fit(*corpora.numbers(100, columns)), Path(SCRATCH.name, f"model.{suffix}")

    def as_text() -> None:
        with path.open("wb") as file:
            np.savetxt(file, model.coef_.T)
            os.fsync(file.fileno())

    return lambda: isk.export(model, path), as_text
