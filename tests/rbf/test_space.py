"""Unlike columns, categories and gaps are handled inside the model, and certificates stay in the input's units."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.rbf.ball import Ball
from ironsketch.rbf.certificate import certified_radius
from ironsketch.rbf.descent import attack_rows
from ironsketch.rbf.model import RBFModel
from ironsketch.rbf.space import Space

MODELS = [isk.SpectralClassifier, lambda **more: isk.PrototypeClassifier(n_prototypes=8, **more)]


def customers(rows, seed):
    """The class follows a small ratio and a category. Money is noise on a far larger scale."""
    rng = np.random.default_rng(seed)
    ratio, shop = rng.normal(0, 0.01, rows), rng.choice(["web", "store"], rows)
    frame = pd.DataFrame({"money": rng.normal(5e4, 1e4, rows), "shop": shop, "ratio": ratio})
    frame.loc[::17, "money"] = np.nan
    return frame, (ratio > 0) ^ (shop == "web")


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("seed", range(6))
def test_radii_hold_against_every_point_of_a_grid(norm, seed):
    rng = np.random.default_rng(seed)
    factors = (10 ** rng.uniform(-1, 1, 3)).astype("f4")
    centres, votes, X = rng.normal(size=(9, 3)), rng.normal(size=(9, 3)), rng.normal(size=(25, 3)) / factors
    rbf = RBFModel(centres, votes, 1.5, 3, space=Space(factors=factors))

    def predict(points):
        logs = -1.5 * np.sum((points[:, None] * factors - centres) ** 2, axis=2)
        return (np.exp(logs - logs.max(axis=1, keepdims=True)) @ votes).argmax(axis=1)

    codes, lower = predict(X), np.array([X[:, 0].min(), -np.inf, -np.inf])
    assert (rbf.scores(X).argmax(axis=1) == codes).all()
    ball = Ball(norm, 0.2 / factors[:2].max(), lower, np.full(3, np.inf), np.array([True, True, False]))
    radii = certified_radius(rbf, X, codes, ball)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 21)] * 2, [0]), axis=-1).reshape(-1, 3)
    grid /= np.maximum(np.linalg.norm(grid, axis=1, keepdims=True), 1) if norm == "l2" else 1
    flipped_at_twice = 0
    for x, code, radius in zip(X, codes, np.minimum(radii, 1e3), strict=True):
        assert (predict(np.maximum(x + radius * grid, lower)) == code).all()
        flipped_at_twice += (predict(np.maximum(x + 2 * radius * grid, lower)) != code).any()
    assert flipped_at_twice > len(X) / 3
    assert (predict(attack_rows(rbf, X, codes, ball, 0)) == codes)[radii > ball.eps].all()


@pytest.mark.parametrize("make", MODELS)
def test_a_table_as_it_comes(make, tmp_path):
    model, (X, y) = make(random_state=0).fit(*customers(600, 0)), customers(200, 1)
    assert model.score(X, y) > 0.9
    model.save(tmp_path / "m.isk")
    np.testing.assert_array_equal(isk.load(tmp_path / "m.isk").decision_function(X), model.decision_function(X))
    with pytest.warns(isk.DataWarning, match="no category that training saw"):
        assert np.isfinite(model.decision_function(X.assign(shop="never seen"))).all()
    for threat in (isk.Linf(0.004), isk.L2(0.004, mask=["ratio"])):
        proof, attack = isk.certify(model, X, y, threat), isk.attack(model, X, y, threat)
        assert not attack.success[proof.robust].any()
        assert attack.accuracy - 0.1 < proof.accuracy <= attack.accuracy < proof.clean_accuracy - 0.15


@pytest.mark.parametrize("make", MODELS)
def test_gaps_in_an_array_read_as_in_a_frame(make):
    X = customers(300, 0)[0][["money", "ratio"]]
    y, array = X.ratio > 0, X.to_numpy()
    model = make(random_state=0).fit(array, y)
    assert model.score(array, y) > 0.93 > make(random_state=0, scale_columns=False).fit(array, y).score(array, y)
    filled = X.fillna(X.median()).to_numpy()
    np.testing.assert_allclose(model.decision_function(array), model.decision_function(filled))
    proof, attack = (run(model, array, y, isk.Linf(0.003)) for run in (isk.certify, isk.attack))
    assert not attack.success[proof.robust].any() and 0.5 < proof.accuracy <= attack.accuracy < 0.9


def test_a_change_of_unit_changes_only_the_radii():
    X, y = customers(300, 0)
    radii = []
    for frame, eps in ((X, 0.004), (X.assign(ratio=X.ratio * 1024), 4.096)):
        model = isk.SpectralClassifier(random_state=0).fit(frame, y)
        radii.append(isk.certify(model, frame, y, isk.Linf(eps, mask=["ratio"])).radius / eps)
    np.testing.assert_allclose(*radii, rtol=0.02)


def test_prototypes_train_against_a_threat_in_the_units_of_the_input():
    threat, test = isk.Linf(0.004, bounds={"ratio": (-1, 1)}), customers(300, 1)
    model = isk.PrototypeClassifier(n_prototypes=8, threat=threat, random_state=0).fit(*customers(600, 0))
    best = np.mean(test[0].ratio.abs() > 0.004)
    assert isk.certify(model, *test, threat).accuracy > best - 0.06


def test_features_of_a_table_tell_its_categories_apart():
    X, _ = customers(300, 0)
    features = isk.SpectralFeatures(n_components=1, random_state=0).fit(X).transform(new := customers(100, 1)[0])
    assert abs(np.corrcoef(features[:, 0], new.shop == "web")[0, 1]) > 0.9


def test_pixels_and_given_distances_are_not_scaled():
    digits, labels = (part[:300] for part in isk.datasets.load_mnist_3v7()[:2])
    assert not isk.SpectralClassifier().fit(digits, labels).model_.predictor.space.is_scaled
    X = np.random.default_rng(0).normal(size=(60, 2)) * [1, 100]
    np.testing.assert_array_equal(isk.SpectralFeatures(n_components=2, extension_gamma=1.0).fit(X).rows_, X)


def test_a_space_must_fit_its_centres():
    rbf = RBFModel(np.eye(2), np.eye(2), 1.0, 2)
    for space in (Space(factors=np.ones(3)), Space(factors=np.array([1.0, -1.0])), Space(fills=np.ones(1))):
        with pytest.raises(isk.InputError, match="do not fit"):
            replace(rbf, space=space)
