import itertools

import numpy as np
import pytest

import ironsketch as isk
from ironsketch.features.inputs import check_inputs


def blobs(count, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 3
    return rng.normal(size=(count, 3)) + 2 * np.eye(3)[y], np.array(list("abc"))[y]


def fitted(X, y, voters=8, **settings):
    return isk.SpectralClassifier(n_voters=voters, n_components=4, random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize("graph", ["knn", "mutual"])
def test_retraining_on_the_attack_flips_its_row_and_one_label_fewer_does_not(graph, tmp_path):
    (X, y), (tested, truth) = blobs(90, 0), blobs(12, 1)
    fitted(X, y, graph=graph).save(tmp_path / "vote.isk")
    model, threat = isk.load(tmp_path / "vote.isk"), isk.Poison(labels=3)
    proof, attack = isk.certify(model, tested, truth, threat), isk.attack(model, tested, truth, threat)
    assert proof.exact
    assert np.array_equal(attack.success, ~proof.robust)
    assert 0 < proof.accuracy < proof.clean_accuracy
    for row in np.flatnonzero(proof.correct & ~proof.robust):
        rows, label = attack.relabellings[row]
        assert len(rows) == proof.radius[row]
        for changed in (rows, rows[1:]):
            poisoned = np.where(np.isin(np.arange(len(y)), changed), label, y)
            right = fitted(X, poisoned, graph=graph).predict(tested) == truth
            assert right[row] == (len(changed) < len(rows))
            assert right[proof.radius > len(changed)].all()


@pytest.mark.parametrize("voters", [4, 5])
def test_radii_are_those_of_trying_every_labelling_of_the_voters(voters):
    (X, y), (tested, truth) = blobs(60, 0), blobs(20, 1)
    model = fitted(X, y, voters)
    score, labellings = model.model_.score, np.array(list(itertools.product(range(3), repeat=voters)))
    winners = np.array([np.bincount(each).argmax() for each in labellings])
    (nearest,) = score.nearest(score.features.encode(check_inputs(tested)))
    changes = (labellings != score.voters.codes[nearest][:, None]).sum(axis=2)
    fewest = [row[winners != "abc".index(label)].min() for row, label in zip(changes, truth, strict=True)]
    assert isk.certify(model, tested, truth, isk.Poison(labels=1)).radius.tolist() == fewest


def test_a_row_has_the_same_votes_alone_and_among_copies_of_training_rows():
    X, y = blobs(30, 0)
    model = fitted(np.repeat(X, 4, axis=0), np.resize(y, 120), voters=10)
    assert np.array_equal(model.decision_function(X), [model.decision_function(row[None])[0] for row in X])
    assert (model.decision_function(X).sum(axis=1) == 10).all()


def test_only_labels_are_certified():
    X, y = blobs(60, 0)
    with pytest.raises(isk.UnsupportedError, match=r"whole graph.*--members"):
        isk.audit(fitted(X, y), X, y, isk.Poison(rows=1))
    with pytest.raises(isk.UnsupportedError, match="n_voters"):
        isk.certify(fitted(X, y, None), X, y, isk.Poison(labels=1))
    with pytest.raises(isk.InputError, match="n_landmarks"):
        fitted(X, y, n_landmarks=9)
    with pytest.raises(isk.InputError, match="n_voters"):
        fitted(X, y, 61)
