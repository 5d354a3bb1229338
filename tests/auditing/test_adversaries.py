import numpy as np
import pytest

import ironsketch as isk
from ironsketch.model.linear import LinearScore
from tests.samples import PAPER, blobs, messages, payments


@pytest.fixture(scope="module")
def sketch(digits):
    return isk.WMSketch(size=64, depth=2, random_state=0, **PAPER).fit(*digits[:2])


@pytest.fixture
def queries(monkeypatch):
    """Every batch of rows that the model is asked to label."""
    asked, predict = [], LinearScore.predict
    monkeypatch.setattr(
        LinearScore,
        "predict",
        lambda score, inputs, *known: asked.append(inputs.rows.values) or predict(score, inputs, *known),
    )
    return asked


def test_transfer_moves_are_the_papers(digits, sketch):
    X, y, X_test, y_test = digits
    directions = {
        isk.WhiteBox(): sketch.coef_[0],
        isk.LearnerTransfer(X, y): isk.OnlineLinear(**PAPER).fit(X, y).coef_[0],
        isk.MeanTransfer(X, y): X[y == 7].mean(axis=0, dtype=float) - X[y == 3].mean(axis=0, dtype=float),
    }
    for adversary, direction in directions.items():
        expected = X_test - 0.2 * np.sign(np.where(y_test == 7, 1, -1)[:, None] * direction)
        np.testing.assert_allclose(isk.attack(sketch, X_test, y_test, isk.Linf(0.2), adversary).X, expected, atol=1e-6)


def test_more_surrogates_transfer_better(digits, sketch):
    X, y, X_test, y_test = digits
    one = [
        isk.attack(sketch, X_test, y_test, isk.Linf(0.2), isk.SketchTransfer(X, y, random_state=seed)).accuracy
        for seed in range(6)
    ]
    assert (
        isk.attack(sketch, X_test, y_test, isk.Linf(0.2), isk.SketchTransfer(X, y, n_surrogates=40)).accuracy
        < np.mean(one) - 0.2
    )


@pytest.mark.parametrize("bounds", [None, (0, 1)])
def test_label_queries_match_white_box_on_all_digits(digits, sketch, queries, bounds):
    attack = isk.attack(sketch, *digits[2:], isk.Linf(0.02, bounds=bounds), isk.LabelQuery(max_queries=1700))
    asked = np.concatenate(queries[:-1])  # the last batch is the replay
    assert attack.queries == len(asked) <= 1700
    assert bounds is None or 0 <= asked.min() <= asked.max() <= 1
    assert 0.1 < attack.accuracy < 0.9
    assert 0 <= attack.gap <= 0.01


@pytest.mark.parametrize("threat", [isk.L2(0.6, bounds=(0, 1)), isk.L1(4, bounds=(0, 1)), isk.L0(4, bounds=(0, 1))])
def test_label_queries_read_sizes_for_other_norms(digits, sketch, threat):
    assert 0 <= isk.attack(sketch, *digits[2:], threat, isk.LabelQuery()).gap <= 0.01


@pytest.mark.parametrize("cap", [0, 1, 3, 30, 500])
def test_the_cap_holds_and_a_failed_attack_shows_as_a_gap(digits, sketch, cap):
    attack = isk.attack(sketch, *digits[2:], isk.L2(1.0), isk.LabelQuery(max_queries=cap))
    assert attack.queries <= cap
    assert attack.gap > 0


@pytest.mark.parametrize(
    ("data", "threat"),
    [
        (blobs(300, 8, 4), isk.L2(1)),
        (messages(), isk.Words(add=2, remove=1)),
        (payments(), isk.Columns({"amount": isk.Rule(down=50, up=50), "channel": isk.Rule(to="any")})),
        (payments(), isk.Linf(2, mask=["logins", "amount"])),
    ],
)
def test_no_adversary_flips_a_certified_row(data, threat):
    model = isk.WMSketch(size=64, l2=0.01, random_state=0).fit(*data)
    certificate = isk.certify(model, *data, threat)
    adversaries = [isk.SketchTransfer(*data, 2), isk.LearnerTransfer(*data), isk.MeanTransfer(*data)]
    for adversary in adversaries + [isk.LabelQuery()] * isinstance(threat, isk.L2):
        attack = isk.attack(model, *data, threat, adversary)
        assert not (attack.success & certificate.robust).any()
        assert attack.accuracy < certificate.clean_accuracy


def test_adversaries_that_do_not_apply_say_why():
    texts, y = messages()
    model = isk.OnlineLinear().fit(texts, y)
    for adversary, reason in [(isk.SketchTransfer(texts, y), "not one"), (isk.LabelQuery(), "numeric columns")]:
        with pytest.raises(isk.UnsupportedError, match=reason):
            isk.attack(model, texts, y, isk.Words(add=1), adversary)


@pytest.mark.parametrize(
    "model", [isk.SpectralClassifier(n_components=4), isk.PrototypeClassifier(n_prototypes=12, threat=isk.L2(0.8))]
)
@pytest.mark.parametrize("threat", [isk.L2(0.8), isk.Linf(0.4, bounds=(-9, 9), mask=[0, 1, 3], attackers=[0, 1])])
def test_rbf_models_go_through_the_same_calls(model, threat):
    X, y = blobs(200, 5, 3, seed=5)
    X = X.astype(np.float32)
    model.set_params(random_state=0).fit(X, y)
    certificate, attack = isk.certify(model, X, y, threat), isk.attack(model, X, y, threat)
    assert not certificate.exact
    assert 0.3 < certificate.accuracy <= attack.accuracy < certificate.clean_accuracy
    assert not (attack.success & certificate.robust).any()
    assert attack.distance.max() <= threat.eps * (1 + 1e-9)
    with pytest.raises(isk.UnsupportedError, match="L2 and Linf only"):
        isk.certify(model, X, y, isk.L1(1))


def test_error_floor_counts_pairs_that_can_meet():
    X, y = [[0], [1], [1.2], [5]], ["a", "b", "a", "b"]
    assert [isk.error_floor(X, y, isk.L2(eps)).errors for eps in (0.05, 0.15, 0.6, 2)] == [0, 1, 1, 2]
    with pytest.raises(isk.UnsupportedError, match="midpoint"):
        isk.error_floor(X, y, isk.L2(1, step=1))
