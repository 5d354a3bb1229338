"""Every feature beside a peer or a stated baseline, at one size and at ten times that, worst ratio first."""

import functools
import gzip
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.manifold import SpectralEmbedding
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.semi_supervised import LabelSpreading

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import IRONSKETCH, command, duration, print_header, print_row, race
from benchmarks.peers import PAPER, art_attack, one_pass_sgd

Pair = tuple[Callable[[], object], Callable[[], object]]
CASES: list[tuple[str, str, int, Callable[[int], Pair]]] = []
SCRATCH = tempfile.TemporaryDirectory()


def case(job: str, peer: str, rows: int, build: Callable[..., Pair], *settings: object) -> None:
    CASES.append((job, peer, rows, lambda count: build(count, *settings)))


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


READERS = {
    "csv": "pandas.read_csv(path, engine='pyarrow')",
    "csv.gz": "pandas.read_csv(path, engine='pyarrow')",
    "parquet": "pandas.read_parquet(path)",
    "jsonl": "pandas.read_json(path, lines=True, engine='pyarrow')",
}


@functools.cache
def written(rows: int, suffix: str) -> tuple[Path, str]:
    """A file, and the Python that reads it into X and y."""
    path, (X, y) = Path(SCRATCH.name, f"{rows}-images-idx3.{suffix}"), corpora.numbers(rows, 20)
    if suffix in READERS:
        import pandas as pd

        frame = pd.DataFrame(X).add_prefix("n").assign(label=y)
        write = {"parquet": frame.to_parquet, "jsonl": functools.partial(frame.to_json, orient="records", lines=True)}
        if suffix == "csv.gz":
            path.write_bytes(gzip.compress(written(rows, "csv")[0].read_bytes(), 1))
        else:
            write.get(suffix, functools.partial(frame.to_csv, index=False))(path)
        return path, f"import pandas; X = {READERS[suffix]}; y = X.pop('label')"
    if suffix == "svm":
        dump_svmlight_file(X, y, str(path))
        return path, "import sklearn.datasets as d; X, y = d.load_svmlight_file(path); X = X.toarray()"
    if suffix == "npz":
        np.savez(path, X=X, y=y)
        return path, "import numpy; X, y = numpy.load(path).values()"
    path.write_bytes(np.array([0x802, rows, 20], ">u4").tobytes() + (X * 20 + 128).astype(np.uint8).tobytes())
    labels = path.with_name(path.name.replace("images-idx3", "labels-idx1"))
    labels.write_bytes(np.array([0x801, rows], ">u4").tobytes() + y.astype(np.uint8).tobytes())
    return (
        path,
        "from numpy import fromfile; X = fromfile(path, 'u1', offset=12).reshape(-1, 20); "
        f"y = fromfile({str(labels)!r}, 'u1', offset=8)",
    )


def on_files(rows: int, verb: str, suffix: str) -> Pair:
    (path, reader), model = written(rows, suffix), Path(SCRATCH.name, "m.isk")
    start = f"import joblib; path = {str(path)!r}; kept = path + '.joblib'; {reader}; "
    fit = (
        "from sklearn import linear_model as m, pipeline as p, preprocessing as s; model = "
        "p.make_pipeline(s.StandardScaler(), m.SGDClassifier('log_loss', max_iter=1, tol=None)).fit(X, y); "
        "joblib.dump(model, kept)"
    )
    train = (
        command(*IRONSKETCH, "train", path, "--epochs", "1", "-o", model),
        command(sys.executable, "-c", start + fit),
    )
    if verb == "train":
        return train
    train[0](), train[1]()
    predict = "print('\\n'.join(map(str, joblib.load(kept).predict(X).tolist())))"
    return command(*IRONSKETCH, "predict", model, path), command(sys.executable, "-c", start + predict)


def list_cases() -> None:
    sgd, shuffled, scaled = "SGDClassifier", {"shuffle": True, "fit_intercept": True}, "StandardScaler + SGDClassifier"
    layouts = {"float32": np.asarray, "float64": lambda X: X.astype(float), "Fortran order": np.asfortranarray}
    for name, layout in layouts.items():
        data = functools.partial(garments, layout=layout)
        case(f"One pass, Fashion-MNIST, {name}", sgd, 6000, fitting, data, isk.OnlineLinear(**PAPER), one_pass_sgd())
        case(f"`predict`, {name}", sgd, 6000, predicting, data, isk.OnlineLinear(), one_pass_sgd())
    ten = functools.partial(garments, classes=10)
    case("One pass, ten classes", sgd, 6000, fitting, ten, isk.OnlineLinear(**PAPER), one_pass_sgd())
    case("One pass, ten classes, `WMSketch`", sgd, 6000, fitting, ten, isk.WMSketch(**PAPER), one_pass_sgd())
    case("One pass, dense rows, `WMSketch`", sgd, 6000, fitting, garments, isk.WMSketch(**PAPER), one_pass_sgd())
    case("`predict`, ten classes", sgd, 6000, predicting, ten, isk.OnlineLinear(), one_pass_sgd())
    case("Default fit, ten classes", sgd, 1000, fitting, ten, isk.OnlineLinear(), SGDClassifier(n_jobs=-1))
    case("`partial_fit`, 100 rows a call", sgd, 2000, in_small_batches)
    for name, rows, columns in (("narrow", 10**5, 8), ("wide", 200, 20_000)):
        peer = make_pipeline(StandardScaler(), one_pass_sgd(**shuffled))
        case(
            f"One pass, {name} table",
            scaled,
            rows,
            fitting,
            functools.partial(corpora.numbers, columns=columns),
            isk.OnlineLinear(epochs=1),
            peer,
        )
    for name, settings in {
        "depth 3, recovery": {"size": 3 * 2**16, "depth": 3, "mode": "recovery"},
        "depth 8": {"depth": 8},
        "depth 8, recovery": {"depth": 8, "mode": "recovery"},
    }.items():
        case(f"One sparse pass, {name}", "SGDClassifier, hashed beforehand", 2000, sketching, settings)
    case(
        "`predict`, sparse",
        sgd,
        2000,
        predicting,
        lambda rows: [part[:rows] for part in corpora.word_pairs()],
        isk.WMSketch(),
        one_pass_sgd(),
    )
    for verb, build in (("One pass", fitting), ("`predict`", predicting)):
        peer = make_pipeline(table_steps(), one_pass_sgd(**shuffled))
        case(
            f"{verb}, frame with categories",
            "ColumnTransformer + SGDClassifier",
            30_000,
            build,
            corpora.mixed_table,
            isk.OnlineLinear(epochs=1),
            peer,
        )
        for name, rows, long, pairs in (
            ("short texts", 10_000, False, False),
            ("long texts", 100, True, False),
            ("word pairs", 10_000, False, True),
        ):
            models = isk.WMSketch(epochs=1, word_pairs=pairs), make_pipeline(hashing(pairs), one_pass_sgd())
            case(
                f"{verb}, {name}",
                "HashingVectorizer + SGDClassifier",
                rows,
                build,
                functools.partial(texts, long=long),
                *models,
            )
    for threat, order in (
        (isk.Linf(0.05, bounds=(0, 1)), np.inf),
        (isk.L2(1.0, bounds=(0, 1)), 2),
        (isk.L1(5.0, bounds=(0, 1)), 1),
    ):
        for call in (isk.certify, isk.attack):
            case(
                f"`{call.__name__}`, `{type(threat).__name__}`",
                "ART's PGD, 10 steps",
                300,
                against_art,
                call,
                threat,
                order,
                2,
                10,
            )
    case(
        "`certify`, `Linf`, ten classes",
        "ART's PGD, 10 steps",
        300,
        against_art,
        isk.certify,
        isk.Linf(0.05, bounds=(0, 1)),
        np.inf,
        10,
        10,
    )
    case("`certify`, `L0`", "radii by a NumPy sort", 1000, sparse_radii)
    case("`certify`, `Columns`", "10 scikit-learn predictions", 10_000, column_radii)
    for call in (isk.certify, isk.attack):
        case(f"`{call.__name__}`, `Words`, add and remove", "10 scikit-learn predictions", 2000, word_radii, call)
    case("`certify`, prototypes", "100 of our predictions", 200, kernel_radii)
    for classes in (2, 10):
        case(
            f"`CompactClassifier`, {classes} classes, hardened",
            "SGDClassifier, four L1 penalties",
            500,
            compacting,
            classes,
        )
    case(
        "`SpectralFeatures`",
        "SpectralEmbedding",
        1000,
        fitting,
        ten,
        isk.SpectralFeatures(),
        SpectralEmbedding(20, n_neighbors=10, eigen_solver="lobpcg", n_jobs=-1),
    )
    case(
        "`SpectralClassifier`",
        "LabelSpreading",
        1000,
        fitting,
        ten,
        isk.SpectralClassifier(),
        LabelSpreading("knn", n_neighbors=10, n_jobs=-1),
    )
    case(
        "`PrototypeClassifier`",
        "KMeans, 500 centres",
        1000,
        fitting,
        ten,
        isk.PrototypeClassifier(threat=isk.L2(1.0)),
        KMeans(500, n_init=1),
    )
    case(
        "`predict`, prototypes",
        "KNeighborsClassifier",
        2000,
        predicting,
        ten,
        isk.PrototypeClassifier(epochs=1),
        KNeighborsClassifier(1),
    )
    case("`save` and `load` (cells)", "joblib", 20_000, round_trip)
    for suffix in (*READERS, "svm", "npz", "idx"):
        case(f"`ironsketch train`, {suffix}", "a scikit-learn script", 10**5, on_files, "train", suffix)
    for suffix in ("csv", "svm"):
        case(f"`ironsketch predict`, {suffix}", "a scikit-learn script", 10**5, on_files, "predict", suffix)


def main() -> None:
    list_cases()
    rows = []
    for job, peer, count, build in CASES:
        if os.environ.get("ONLY", "") in job:
            (small, small_peer), (large, large_peer) = (
                race(*build(size), rounds=3, seconds=0.7) for size in (count, 10 * count)
            )
            ratios = small_peer.seconds / small.seconds, large_peer.seconds / large.seconds
            times = f"{duration(small.seconds)}, {duration(large.seconds)}"
            rows.append(
                (
                    min(ratios),
                    job,
                    peer,
                    f"{count:,}",
                    times,
                    "{:.2f}x, {:.2f}x".format(*ratios),
                    f"{small.megabytes:.0f}, {large.megabytes:.0f}",
                )
            )
            print(*rows[-1][1:], sep=" | ", file=sys.stderr)
    print_header("Every feature, at n and 10 n rows", ["Job", "Peer or baseline", "n", "Ours", "Ratio", "Peak MB"])
    for _, *cells in sorted(rows):
        print_row(*cells)
