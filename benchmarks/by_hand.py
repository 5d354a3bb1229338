"""Our jobs as a careful user of scikit-learn and NumPy would do them.

The peers' scripts import this, and their start-up is timed. So each function imports only what it needs.
"""

import itertools

import numpy as np


def word_hashing(pairs: bool = False) -> object:
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer(n_features=2**18, binary=True, norm=None, ngram_range=(1, 1 + pairs))


def character_hashing() -> object:
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer(analyzer="char", ngram_range=(1, 4), n_features=2**18, norm=None, dtype=np.float32)


def one_pass(first_step: object = None) -> object:
    """A pipeline of one shuffled pass, by default over scaled columns."""
    from sklearn.linear_model import SGDClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(first_step or StandardScaler(), SGDClassifier("log_loss", max_iter=1, tol=None))


def stumps() -> object:
    """Boosting that gives what a scorecard is: a sum of steps, each in one column."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(max_depth=1, learning_rate=0.5, early_stopping=False)


def bagging(members: int, rows: int) -> object:
    """Each member gets what one of ours gets at 8KB: as many cells, rows and passes."""
    from sklearn.ensemble import BaggingClassifier
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import SGDClassifier
    from sklearn.pipeline import make_pipeline

    member = SGDClassifier("log_loss", max_iter=5, tol=None)
    vote = BaggingClassifier(member, members, max_samples=max(rows // members, 40), random_state=0)
    return make_pipeline(HashingVectorizer(n_features=2048, binary=True, dtype=np.float32), vote)


def learn_on(pipeline: object, X: object, y: np.ndarray) -> object:
    pipeline[-1].partial_fit(pipeline[0].transform(X), y)
    return pipeline


def measures(model: object, X: object, y: np.ndarray) -> tuple:
    """What `evaluate` gives for the labels 0 and 1, from one pass of the model."""
    from scipy.special import expit
    from sklearn import calibration, metrics

    scores = model.decision_function(X)
    confusion = metrics.confusion_matrix(y, (scores > 0).astype(int))
    precision, recall = confusion.diagonal() / confusion.sum(0), confusion.diagonal() / confusion.sum(1)
    rates, recalls, _ = metrics.roc_curve(y, scores)
    return (
        (confusion, precision, recall, 2 * precision * recall / (precision + recall)),
        (metrics.auc(rates, recalls), metrics.average_precision_score(y, scores)),
        recalls[np.searchsorted(rates, [0.001, 0.01, 0.1])],
        calibration.calibration_curve(y, expit(scores), n_bins=10),
    )


def threshold(model: object, X: object, y: np.ndarray, false_alarms: float) -> tuple:
    """The score that so many rows of label 0 pass, and Platt's calibration."""
    from sklearn.linear_model import LogisticRegression

    scores, y = model.decision_function(X), np.asarray(y)
    return np.quantile(scores[y == 0], 1 - false_alarms), LogisticRegression().fit(scores[:, None], y)


def explain_columns(pipeline: object, X: object, count: int) -> list[list[tuple]]:
    """Each row's largest terms by name, and the rest of its score."""
    terms = pipeline[0].transform(X) * pipeline[1].coef_
    largest = np.argsort(-abs(terms))[:, :count]
    amounts = np.take_along_axis(terms, largest, 1)
    rests = terms.sum(1) + pipeline[1].intercept_ - amounts.sum(1)
    rows = zip(pipeline[0].get_feature_names_out()[largest].tolist(), amounts.tolist(), rests.tolist(), strict=True)
    return [[*zip(names, own, strict=True), ("rest", rest)] for names, own, rest in rows]


def explain_words(pipeline: object, texts: list[str], count: int) -> list[list[tuple]]:
    """The same, after a vectorizer that keeps its words."""
    counts, names = pipeline[0].transform(texts), pipeline[0].get_feature_names_out()
    terms = counts.data * pipeline[1].coef_[0, counts.indices]
    order = np.lexsort((-abs(terms), counts.tocoo().row))
    named = list(zip(names[counts.indices[order]].tolist(), terms[order].tolist(), strict=True))
    starts, scores = counts.indptr.tolist(), pipeline[1].decision_function(counts).tolist()
    rows = (named[start : min(start + count, end)] for start, end in itertools.pairwise(starts))
    return [[*row, ("rest", score - sum(term for _, term in row))] for row, score in zip(rows, scores, strict=True)]
