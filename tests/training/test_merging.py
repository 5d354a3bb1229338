import numpy as np
import pandas as pd
import pytest

import ironsketch as isk


def rows(seed, scales=(1, 1, 1, 1), shift=0.0):
    X = np.random.default_rng(seed).normal(size=(100 * (seed + 1), 4))
    return X * scales + shift, (X[:, 0] > X[:, 1]).astype(int) + (X[:, 2] > 1)


@pytest.mark.parametrize(
    ("make", "scales", "shift"),
    [
        (lambda: isk.WMSketch(size=16, depth=2, epochs=2, random_state=0), 1, 0),
        (lambda: isk.OnlineLinear(epochs=2, random_state=0), (1, 1000, 0.01, 1), 50),
    ],
)
def test_scores_are_the_mean_by_rows_and_training_goes_on(make, scales, shift, tmp_path):
    models, (X, y) = [make().fit(*rows(seed, scales, shift)) for seed in (0, 2)], rows(1, scales, shift)
    scores = [model.decision_function(X) for model in models]
    isk.merge(models).save(tmp_path / "merged.isk")
    np.testing.assert_allclose(
        isk.load(tmp_path / "merged.isk").decision_function(X), (scores[0] + 3 * scores[1]) / 4, atol=1e-4
    )
    merged = isk.merge(models, weights=[1, 0])
    np.testing.assert_allclose(merged.decision_function(X), scores[0], atol=1e-4)
    assert merged.partial_fit(X, y).score(X, y) > 0.6
    np.testing.assert_array_equal(models[0].decision_function(X), scores[0])


def test_exact_words_merge_over_the_union_of_keys_and_keep_their_names():
    texts = [["good film", "bad film"], ["great show", "awful show"]]
    models = [isk.OnlineLinear(random_state=seed).fit(part, [1, 0]) for seed, part in enumerate(texts)]
    merged, probes = isk.merge(models), ["good", "awful", "great bad", "unseen"]
    expected = np.mean([model.decision_function(probes) for model in models], axis=0)
    np.testing.assert_allclose(merged.decision_function(probes), expected, atol=1e-5)
    assert {feature.name for feature in merged.top_features(4)} == {"good", "bad", "great", "awful"}


@pytest.mark.parametrize(
    "change", [{"size": 32}, {"depth": 2}, {"mode": "recovery"}, {"random_state": 1}, {"loss": "squared_hinge"}]
)
def test_a_refusal_names_the_setting(change):
    usual = {"size": 16, "epochs": 1, "random_state": 0}
    with pytest.raises(isk.InputError, match=f"differ in {next(iter(change))}:"):
        isk.merge([isk.WMSketch(**settings).fit(*rows(0)) for settings in (usual, usual | change)])


def test_other_refusals():
    X, y = rows(0)
    model = isk.OnlineLinear().fit(X, y)
    for models, message in [
        ([], "no models"),
        ([model, isk.OnlineLinear()], "fitted"),
        ([model, isk.OnlineLinear().fit(X, y + 1)], "differ in classes"),
        ([model, isk.OnlineLinear().fit(pd.DataFrame(X), y)], "differ in columns"),
        ([isk.AWMSketch().fit(X, y)] * 2, "own active set"),
        ([isk.WMSketch(random_state=0).fit(*rows(seed, (1, 1000, 1, 1))) for seed in (0, 1)], "rescaled"),
    ]:
        with pytest.raises(isk.InputError, match=message):
            isk.merge(models)
    with pytest.raises(isk.InputError, match="weights"):
        isk.merge([model, model], weights=[1, -1])
