"""Every feature beside a peer or a stated baseline, at one size and at ten times that, worst ratio first."""

import functools
import os
import re
import sys
from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import SGDClassifier
from sklearn.manifold import SpectralEmbedding
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

import ironsketch as isk
from benchmarks import corpora
from benchmarks.calls import (
    against_art,
    auditing,
    bounding,
    column_radii,
    compacting,
    exporting,
    extending,
    fitting,
    garments,
    hashing,
    in_small_batches,
    kernel_radii,
    matching,
    predicting,
    querying,
    round_trip,
    sketching,
    sparse_classes,
    sparse_radii,
    spectral_head,
    sweeping,
    table_steps,
    texts,
    word_radii,
)
from benchmarks.commands import READERS, on_files
from benchmarks.harness import Pair, duration, print_header, print_row, race
from benchmarks.peers import PAPER, one_pass_sgd

CASES: list[tuple[str, str, int, Callable[[int], Pair]]] = []


def case(job: str, peer: str, rows: int, build: Callable[..., Pair], *settings: object) -> None:
    CASES.append((job, peer, rows, lambda count: build(count, *settings)))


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
    for model in (isk.OnlineLinear(**PAPER), isk.WMSketch(**PAPER)):
        job = f"One sparse pass, ten classes, `{type(model).__name__}`"
        case(job, sgd, 2000, fitting, sparse_classes, model, one_pass_sgd())
    case("`predict`, sparse, ten classes", sgd, 2000, predicting, sparse_classes, isk.WMSketch(), one_pass_sgd())
    short, peer = functools.partial(texts, long=False), make_pipeline(hashing(), one_pass_sgd())
    case(
        "One pass, short texts, `AWMSketch`",
        "HashingVectorizer + SGDClassifier",
        10_000,
        fitting,
        short,
        isk.AWMSketch(epochs=1),
        peer,
    )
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
    case("`SpectralClassifier`, the same job", "SpectralEmbedding + LogisticRegression", 1000, spectral_head)
    case("`SpectralFeatures.transform`", "KNeighborsRegressor", 2000, extending)
    case("`error_floor`", "pairwise_distances + SciPy's matching", 1000, matching)
    case("`feature_bounds`", "three spectra by SciPy", 200, bounding)
    case("`attack`, `LabelQuery`", "ART's HopSkipJump, 2 steps", 10, querying)
    case("`audit`, every adversary", "ART's default PGD", 300, auditing)
    case("`sweep`, two budgets", "GridSearchCV, as many fits", 500, sweeping)
    for suffix, name in (("h", "C"), ("onnx", "ONNX")):
        case(f"`export`, {name} (weights)", "numpy.savetxt", 5000, exporting, suffix)
    case("`save` and `load` (cells)", "joblib", 20_000, round_trip)
    for suffix in (*READERS, "svm", "npz", "idx"):
        case(f"`ironsketch train`, {suffix}", "a scikit-learn script", 10**5, on_files, "train", suffix)
    for suffix in ("csv", "svm"):
        case(f"`ironsketch predict`, {suffix}", "a scikit-learn script", 10**5, on_files, "predict", suffix)
    case("`ironsketch audit`, csv", "a scikit-learn script", 10**5, on_files, "audit", "csv")


def main() -> None:
    list_cases()
    rows = []
    for job, peer, count, build in CASES:
        if re.search(os.environ.get("ONLY", ""), job):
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
