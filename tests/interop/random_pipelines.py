"""Random tables, pipelines and threats, and every legal move of a small set of them."""

import itertools

import numpy as np
import pandas as pd
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectPercentile, VarianceThreshold
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC, LinearSVC

import ironsketch as isk

NUMBERS, KINDS, CODES = ["signed", "positive", "count"], ["a", "b", "c", "rare"], [1, 2, 5]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_table(rng, rows, classes):
    frame = pd.DataFrame(
        {
            "signed": rng.normal(size=rows).round(pick(rng, 1, 8)),
            "positive": rng.lognormal(size=rows).round(2) + 0.5,
            "count": rng.poisson(3, rows),
            "kind": pd.Series(rng.choice(KINDS, rows, p=[0.4, 0.3, 0.25, 0.05]), dtype=object),
            "code": rng.choice(CODES, rows),
            "u": rng.normal(size=rows),
            "v": rng.normal(size=rows),
            "note": rng.choice(["pay now", "hello there", "pay later"], rows),
            "dropped": [[row] for row in range(rows)],
        }
    )
    signals = np.c_[
        np.sin(frame.signed), np.log(frame.positive), frame["count"] % 3, frame.kind == "a", frame.code == 2, frame.u
    ]
    scores = (signals - signals.mean(axis=0)) @ rng.normal(size=(6, classes)) + rng.normal(0, 0.3, (rows, classes))
    y = np.r_[np.arange(8 * classes) % classes, scores.argmax(axis=1)[8 * classes :]]
    if rng.random() < 0.5:
        frame.loc[rng.random(rows) < 0.15, "positive"] = np.nan
    if rng.random() < 0.5:
        gap = pick(rng, None, np.nan)
        frame["kind"] = pd.Series([gap if rng.random() < 0.15 else kind for kind in frame.kind], dtype=object)
    if rng.random() < 0.25:
        frame = frame.astype(dict.fromkeys(NUMBERS, np.float32))
    return frame, y


def number_steps(rng, columns, frame):
    def monotone():
        return pick(
            rng,
            pre.StandardScaler(),
            pre.RobustScaler(),
            pre.MinMaxScaler(clip=True),
            pre.PowerTransformer(),
            pre.QuantileTransformer(n_quantiles=20, output_distribution=pick(rng, "uniform", "normal")),
            pre.FunctionTransformer(np.clip, kw_args={"a_min": -0.5, "a_max": 3}),
            pre.FunctionTransformer(pick(rng, np.tanh, np.cbrt, np.negative)),
            "passthrough",
        )

    def bins():
        encode, strategy = pick(rng, "onehot", "onehot-dense", "ordinal"), pick(rng, "uniform", "quantile")
        return pre.KBinsDiscretizer(int(rng.integers(2, 8)), encode=encode, strategy=strategy)

    steps, spline = [], pre.SplineTransformer(4, int(rng.integers(1, 4)), knots=pick(rng, "uniform", "quantile"))
    if "positive" in columns:
        steps += [
            SimpleImputer(strategy=pick(rng, "mean", "median", "most_frequent"), add_indicator=rng.random() < 0.5)
        ]
    if "signed" not in columns and rng.random() < 0.4:
        steps += [pre.FunctionTransformer(pick(rng, np.log1p, np.sqrt))]
    steps += [monotone() for _ in range(rng.integers(3))]
    last = pick(rng, None, None, bins(), bins(), pre.Binarizer(threshold=0.3), spline, PCA(1), "both")
    steps += [make_union(monotone(), bins())] if last == "both" else [last] * (last is not None)
    return make_pipeline(*steps) if steps else "passthrough"


def category_steps(rng, column, frame):
    gap = next(iter(frame[column][frame[column].isna()]), np.nan)
    fills = pick(rng, "most_frequent", "constant")
    imputer = SimpleImputer(missing_values=gap, strategy=fills, add_indicator=rng.random() < 0.3)
    encoder = pick(
        rng,
        pre.OneHotEncoder(handle_unknown="ignore", drop=pick(rng, None, "first"), dtype=pick(rng, "f4", "f8")),
        pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=20, sparse_output=False),
        pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
        make_pipeline(pre.TargetEncoder(cv=2), pre.StandardScaler()),
    )
    return make_pipeline(imputer, encoder) if rng.random() < 0.5 else encoder


def random_classifier(rng, classes):
    linear = [LogisticRegression(), LinearSVC(), RidgeClassifier(), SGDClassifier(), LinearDiscriminantAnalysis()]
    counts = [make_pipeline(pre.MinMaxScaler(clip=True), bayes) for bayes in (MultinomialNB(), ComplementNB())]
    svc = SVC(kernel="linear", max_iter=2000)
    plain = pick(rng, *linear, *counts, BernoulliNB(binarize=0.2), svc if classes == 2 else OneVsRestClassifier(svc))
    scaled = OneVsRestClassifier(make_pipeline(pre.StandardScaler(), LogisticRegression()))
    return pick(rng, plain, plain, plain, plain, scaled)


def wrapped(rng, model):
    """With the decision of two classes moved."""
    has_probabilities = hasattr(model, "predict_proba")
    calibrated = CalibratedClassifierCV(
        model, method=pick(rng, "sigmoid", "isotonic"), cv=2, ensemble=rng.random() < 0.3
    )
    return pick(
        rng,
        FixedThresholdClassifier(model, threshold=0.3 if has_probabilities else -0.2, pos_label=pick(rng, 0, 1)),
        TunedThresholdClassifierCV(model, cv=2, thresholds=10),
        calibrated,
        FixedThresholdClassifier(calibrated, threshold=0.6),
    )


def random_pipeline(rng, frame, classes):
    order, split = rng.permutation(NUMBERS).tolist(), int(rng.integers(1, 4))
    groups = [group for group in (order[:split], order[split:]) if group]
    branches = [(number_steps(rng, group, frame), group) for group in groups]
    branches += [(category_steps(rng, column, frame), [column]) for column in ("kind", "code")]
    others = [
        (
            pick(rng, pre.PolynomialFeatures(), KNNImputer(), pre.FunctionTransformer(np.sin), pre.Normalizer()),
            ["u", "v"],
        ),
        (TfidfVectorizer(analyzer="char"), "note"),
        (MissingIndicator(features="all"), ["positive"]),
        ("passthrough", ["count"]),
    ]
    branches += [branch for branch in others if rng.random() < 0.3]
    named = [(f"branch{at}", *branch) for at, branch in enumerate(branches)]
    columns = ColumnTransformer(named, sparse_threshold=0, transformer_weights=pick(rng, None, None, {"branch0": -2}))
    after = pick(
        rng,
        *["passthrough"] * 3,
        pre.StandardScaler(),
        SelectPercentile(percentile=70),
        VarianceThreshold(0.05),
        SimpleImputer(),
    )
    classifier, where = random_classifier(rng, classes), pick(rng, "", "inside", "outside") if classes == 2 else ""
    model = make_pipeline(columns, after, wrapped(rng, classifier) if where == "inside" else classifier)
    return wrapped(rng, model) if where == "outside" else model


def random_threat(rng):
    """No number is moved below 0 where a root could fail."""
    bounds = {"signed": (-6, 6), "positive": (0, 100), "count": (0, 20)}
    if rng.random() < 0.25:
        mask = rng.permutation(NUMBERS)[: rng.integers(1, 4)].tolist()
        return pick(
            rng, isk.Linf(pick(rng, 0.1, 0.5, 1), mask=mask, bounds=bounds), isk.L0(1, mask=mask, bounds=bounds)
        )
    rules = {
        "signed": isk.Rule(down=pick(rng, 0, 0.3, 1.0), up=pick(rng, 0.2, "30%", None), step=pick(rng, None, 0.25)),
        "positive": isk.Rule(down=pick(rng, "20%", 1), up=pick(rng, 0, 2), min=0.25, max=50, blank=rng.random() < 0.4),
        "count": isk.Rule(down=pick(rng, 1, 2), up=pick(rng, 0, 3), step=1, min=0),
        "kind": isk.Rule(to=pick(rng, "any", ["b"], ["new", None], {"a": ["c"], "b": ["rare"]})),
        "code": isk.Rule(to=pick(rng, "any", [2], [9])),
    }
    chosen = rng.permutation(list(rules))[: rng.integers(1, 4)].tolist()
    return isk.Columns({name: rules[name] for name in chosen}, at_most=pick(rng, None, None, 1, 2))


def number_moves(cells, rule, scale, rng):
    cells, (least, most) = cells.to_numpy(float), rule.limits
    moves = []
    for way, reach, is_share in zip((-1, 1), rule.reach, rule.is_share, strict=True):
        longest = (1e3 if scale >= 1 else 0) if np.isinf(reach) else reach * scale * (np.abs(cells) if is_share else 1)
        longest = np.minimum(longest, np.maximum(most - cells if way > 0 else cells - least, 0))
        for share in (1, rng.random(len(cells)), rng.random(len(cells)) ** 4):
            move = np.floor(share * longest / rule.step) * rule.step if rule.step else share * longest
            moved = np.clip(cells + way * move, np.fmin(least, cells), np.fmax(most, cells))
            fills = rng.choice([least, most, 1.5], len(cells)) if scale >= 1 and np.isfinite(most) else np.nan
            moves.append(np.where(np.isnan(cells), fills, moved))
    return moves + [np.full(len(cells), np.nan)] * (rule.blank and scale >= 1)


def category_moves(cells, rule, trained):
    if isinstance(rule.to, dict):
        return [cells.map(lambda cell: rule.to.get(cell, [cell])[0]).astype(object).where(cells.notna(), cells)]
    named = [gap for cell in rule.to for gap in ([None, np.nan] if cell is None else [cell])]
    targets = list(trained.drop_duplicates()) if rule.to == "any" else named
    kind = object if cells.dtype == object else int
    return [pd.Series([target] * len(cells), cells.index, dtype=object).astype(kind) for target in targets]


def legal_moves(frame, trained, threat, rng):
    """Copies of the frame, each with legal changes to every row."""
    if isinstance(threat, isk.Columns):
        rules, scale, at_most = threat.rules, threat.scale, threat.at_most
    else:
        reach, scale, at_most = (1e3, 1, int(threat.eps)) if isinstance(threat, isk.L0) else (threat.eps, 1, None)
        ends = {name: dict(zip(("min", "max"), threat.bounds[name], strict=True)) for name in threat.mask}
        rules = {name: isk.Rule(down=reach, up=reach, **ends[name]) for name in threat.mask}
    options = {}
    for name, rule in rules.items():
        if rule.to is not None:
            options[name] = category_moves(frame[name], rule, trained[name]) if scale >= 1 else []
        else:
            stays = frame[name].isna().to_numpy() & isinstance(threat, isk.Linf)
            options[name] = [np.where(stays, np.nan, move) for move in number_moves(frame[name], rule, scale, rng)]
    choices = itertools.product(*(range(len(moves) + 1) for moves in options.values()))
    choices = np.array([choice for choice in choices if at_most is None or np.count_nonzero(choice) <= at_most])
    moved = frame.iloc[np.tile(np.arange(len(frame)), len(choices))].reset_index(drop=True)
    for (name, moves), chosen in zip(options.items(), choices.T, strict=True):
        cells = np.stack([np.asarray(move) for move in (frame[name], *moves)])[chosen].ravel()
        moved[name] = pd.Series(cells, dtype=cells.dtype)
    return moved
