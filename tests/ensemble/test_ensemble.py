import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.ensemble import files
from ironsketch.ensemble.partition import member_of, row_keys
from ironsketch.features.inputs import check_inputs
from ironsketch.kinds.table import KINDS
from ironsketch.model.file import _pack
from ironsketch.model.members import filled
from ironsketch.model.score import decide
from ironsketch.readers.dataset import Dataset
from ironsketch.training import stream

MEMBERS = 7


def texts(count=280, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=count)
    words = [[f"w{word}" for word in rng.integers(30, size=6) + 12 * label] for label in y]
    return pd.DataFrame({"text": [" ".join(row) for row in words]}), y


def table(count=280, seed=0, classes=2):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=count)
    X = pd.DataFrame(
        {
            "amount": (1e4 * (y + rng.normal(size=count) / 2) + 5e4).round(2),
            "rate": (y + rng.normal(size=count)).round(3),
            "shop": [f"s{shop}" for shop in rng.integers(3, size=count) + y],
        }
    )
    X.loc[rng.random(count) < 0.15, "amount"] = np.nan
    X.loc[rng.random(count) < 0.02, "rate"] = 1e9
    return X, y


CASES = {
    "text": (texts, isk.WMSketch(budget="1KB"), {"text": "POISON 毒 " * 40}),
    "table": (
        table,
        isk.WMSketch(budget="1KB", category=["shop"], class_weight="balanced"),
        {"amount": -1e30, "rate": np.nan, "shop": "a b c d e f g h i"},
    ),
}


def fitted(member, X, y, members=MEMBERS):
    return isk.Ensemble(member, n_members=members, random_state=3).fit(X, y)


def bits(model):
    members = model.predictor
    for learner, *rest in zip(members.learners, members.fills, members.class_weights, strict=True):
        arrays = {}
        yield _pack((learner, *rest), arrays), [array.tobytes() for array in arrays.values()]


def changed(one, other):
    one, other = (getattr(each, "model_", each) for each in (one, other))
    assert one.features == other.features
    return sum(a != b for a, b in zip(bits(one), bits(other), strict=True))


def inserted(X, y, at, row, label=1):
    return pd.concat([X[:at], pd.DataFrame([row]), X[at:]], ignore_index=True), np.insert(y, at, label)


@pytest.mark.parametrize("case", CASES)
def test_one_row_changes_one_member_and_order_changes_none(case):
    make, member, poison = CASES[case]
    X, y = make()
    base = fitted(member, X, y)
    for at in (0, 140, 279):
        assert changed(base, fitted(member, *inserted(X, y, at, poison))) == 1
        assert changed(base, fitted(member, X.drop(index=at), np.delete(y, at))) == 1
        assert changed(base, fitted(member, X, np.where(np.arange(len(y)) == at, 1 - y, y))) == 1
    order = np.random.default_rng(0).permutation(len(y))
    assert changed(base, fitted(member, X.iloc[order], y[order])) == 0


def from_file(path, member, X, y):
    X.assign(label=y).to_csv(path, index=False)
    given = member.get_params() | {"member": member.kind, "n_members": MEMBERS, "random_state": 3}
    return files.fit_ensemble_files(Dataset([path]), KINDS["ensemble"].settings(given))


@pytest.mark.parametrize("case", CASES)
def test_a_row_anywhere_in_a_long_file_changes_one_member(case, tmp_path, monkeypatch):
    make, member, poison = CASES[case]
    (X, y), path = make(), tmp_path / "rows.csv"
    monkeypatch.setattr(stream, "WINDOW_SIZE", 700)
    assert changed(from_file(path, member, X, y), fitted(member, X, y)) == 0
    monkeypatch.setattr(files, "PART_SIZE", 150)
    base = from_file(path, member, X, y)
    assert changed(base, fitted(member, X, y)) == MEMBERS  # so each member did learn in parts
    assert sum(learner.steps > 0 for learner in base.predictor.learners) == MEMBERS
    assert changed(base, from_file(path, member, X[::-1], y[::-1])) == 0
    for at in (0, 140, 279):
        assert changed(base, from_file(path, member, *inserted(X, y, at, poison))) == 1
        assert changed(base, from_file(path, member, X.drop(index=at), np.delete(y, at))) == 1


@pytest.mark.parametrize("case", CASES)
def test_later_rows_keep_the_guarantee_wherever_their_batches_end(case, tmp_path):
    make, member, poison = CASES[case]
    fitted(member, *make()).save(tmp_path / "vote.isk")

    def later(X, y, batch):
        model = isk.load(tmp_path / "vote.isk")
        for start in range(0, len(y), batch):
            model.partial_fit(X[start : start + batch], y[start : start + batch])
        return model

    X, y = make(60, seed=1)
    base = later(X, y, 60)
    assert changed(base, isk.load(tmp_path / "vote.isk")) == MEMBERS
    assert changed(base, later(X, y, 25)) == 0
    assert changed(base, later(*inserted(X, y, 0, poison), 25)) == 1
    with pytest.raises(isk.InputError, match="n_members cannot change"):
        base.set_params(n_members=9).partial_fit(X, y)


def test_real_poison_flips_a_row_at_its_radius_and_never_below():
    (X, y), (tested, truth) = texts(), texts(60, seed=1)
    model = fitted(isk.WMSketch(size=256), X, y)
    radius = isk.certify(model, tested, truth, isk.Poison(rows=1)).radius
    for target in (np.flatnonzero(radius == wanted)[0] for wanted in np.unique(radius[radius > 0])):
        score, row = model.model_.score, tested[target : target + 1]
        encoded = score.features.encode(check_inputs(row))
        friends = [at for at in range(MEMBERS) if decide(score.member(at).values(encoded))[0] == truth[target]]
        copies = pd.DataFrame({"text": [f"{row.text.iloc[0]} x{salt}" for salt in range(200)]})
        owners = member_of(row_keys(score.features.encode(check_inputs(copies)), 3), MEMBERS).tolist()
        for count in (int(radius[target]) - 1, int(radius[target])):
            poison = copies.iloc[[owners.index(friend) for friend in friends[:count]]]
            # The attacker has each member for itself: its own rows weigh next to nothing.
            weights = np.r_[np.where(np.isin(member_rows(model, X), friends[:count]), 1e-9, 1), np.ones(count)]
            rows, labels = pd.concat([X, poison]), np.r_[y, [1 - truth[target]] * count].astype(int)
            right = isk.Ensemble(**model.get_params(deep=False)).fit(rows, labels, weights).predict(tested) == truth
            assert right[radius > count].all()
            assert right[target] == (count < radius[target])


def member_rows(model, X):
    return member_of(row_keys(model.model_.features.encode(check_inputs(X)), model.seed_), model.n_members)


@pytest.mark.parametrize(
    ("member", "classes"),
    [
        (isk.OnlineLinear(category=["shop"]), 3),
        (isk.WMSketch(size=60, depth=2, category=["shop"]), 3),
        (isk.WMSketch(size=60, depth=3, mode="recovery", category=["shop"]), 2),
        (isk.AWMSketch(size=16, active=2, category=["shop"]), 2),
    ],
)
def test_the_table_gives_each_members_own_vote(member, classes, tmp_path):
    X, y = table(classes=classes)
    fitted(member, X, y, members=6).save(tmp_path / "vote.isk")
    model = isk.load(tmp_path / "vote.isk")
    score = model.model_.score
    rows = score.features.encode(check_inputs(X))
    choices = np.array([decide(score.member(at).of_inputs(check_inputs(X))) for at in range(6)])
    votes = np.array([(choices == code).sum(axis=0) for code in range(classes)]).T
    assert np.array_equal(score.votes(rows), votes)
    assert np.array_equal(model.predict(X), votes.argmax(axis=1))
    assert model.score(X, y) > 0.65
    assert not np.isnan(filled(rows, model.model_.predictor.fills[0]).values).any()
    assert type(model.estimator) is type(member)

    def changes_to_flip(own, tally):
        for count in range(8):
            for rival in set(range(classes)) - {own}:
                if (tally + count * (np.eye(classes)[rival] - np.eye(classes)[own])).argmax() != own:
                    return count
        return np.inf

    assert isk.certify(model, X, y, isk.Poison(rows=1)).radius.tolist() == list(map(changes_to_flip, y, votes))


def test_the_size_counts_all_members_and_each_keeps_its_budget():
    assert 0.9 * MEMBERS * 1024 < fitted(CASES["table"][1], *table()).nbytes_ <= MEMBERS * 1024


@pytest.mark.parametrize(
    ("make", "member", "threat"),
    [
        (texts, isk.WMSketch(size=256), isk.Words(add=1)),
        (table, isk.OnlineLinear(category=["shop"]), isk.Columns({"amount": isk.Rule(down=3000, up=3000)})),
    ],
)
def test_no_attack_at_prediction_time_flips_a_certified_row(make, member, threat):
    X, y = make()
    model = fitted(member, X, y)
    proof, attack = isk.certify(model, X, y, threat), isk.attack(model, X, y, threat)
    assert 0.05 < proof.accuracy <= attack.accuracy < proof.clean_accuracy
    assert not attack.success[proof.robust].any()
    assert not proof.exact


@pytest.mark.parametrize("threat", [isk.Linf(0.05), isk.L2(0.2), isk.Linf(0.2, mask=["rate"])])
def test_a_gap_that_members_fill_differently_gives_no_false_certificate(threat):
    (X, y), (tested, truth) = table(), table(300, seed=1)
    X, tested = (pd.DataFrame({"amount": each.amount / 1e4, "rate": each.rate.clip(-9, 9)}) for each in (X, tested))
    tested.loc[:200, "amount"] = np.nan
    model = fitted(isk.OnlineLinear(), X, y)
    proof = isk.certify(model, tested, truth, threat)
    assert not isk.attack(model, tested, truth, threat).success[proof.robust].any()
    assert proof.robust[201:].mean() > 0.4
    assert proof.robust[:201].any() == (threat.mask is not None)


@pytest.mark.filterwarnings("ignore::ironsketch.DataWarning")
def test_a_gap_in_an_array_may_take_any_value_that_its_rule_allows():
    X, y = table()
    X = pd.DataFrame({"amount": X.amount / 1e4, "rate": X.rate.clip(-9, 9)})
    model, tested = fitted(isk.OnlineLinear(), X, y), X.to_numpy()[:100].copy()
    tested[:, 0] = np.nan
    predicted = model.predict(tested)
    proof = isk.certify(model, tested, predicted, isk.Columns({"amount": isk.Rule(down=0.01, up=0.01, min=5, max=6)}))
    for amount in (5, 6):
        tested[:, 0] = amount
        assert (model.predict(tested) == predicted)[proof.robust].all()
    blanked = isk.attack(model, tested, y[:100], isk.Columns({"amount": isk.Rule(blank=True)})).X[:, 0]
    assert np.isnan(blanked).any() and (np.isnan(blanked) | (blanked == 6)).all()


@pytest.mark.filterwarnings("ignore::ironsketch.DataWarning")
def test_a_gap_may_be_filled_off_the_grid_and_stays_a_gap_if_it_is_not_attacked():
    X, y = table()
    X = pd.DataFrame({"amount": X.amount / 1e4, "rate": X.rate.clip(-9, 9)})
    tested, vote = X[:100].assign(amount=np.nan), fitted(isk.OnlineLinear(), X, y)
    for model in (vote, isk.OnlineLinear(random_state=0).fit(X, y)):
        predicted = model.predict(tested)
        robust = isk.certify(model, tested, predicted, isk.L0(1, mask=["amount"], bounds=(5, 6), step=1)).robust
        assert all((model.predict(tested.assign(amount=end)) == predicted)[robust].all() for end in (5, 6))
    moved = isk.attack(vote, tested.to_numpy(), y[:100], isk.Columns({"amount": isk.Rule(up=1)}, scale=0.5)).X
    assert np.isnan(moved[:, 0]).all()


def test_the_keys_of_one_dict_change_one_member():
    X, y = table()
    records, member = X.to_dict("records"), CASES["table"][1]
    poison = {"shop": "s1", "rate": 1.0, "amount": 2.0}
    assert changed(fitted(member, records, y), fitted(member, [poison, *records], np.r_[1, y])) == 1
    with pytest.raises(isk.InputError, match="made that key up"):
        fitted(member, [*records, poison | {"extra": 1}], np.r_[y, 1])


@pytest.mark.parametrize("members", [4, 5])
def test_the_radius_at_prediction_time_is_the_true_one_on_a_line(members):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))
    y = (X[:, 0] + rng.normal(size=200) / 2 > 0).astype(int)
    model = fitted(isk.OnlineLinear(), X, y, members)
    radius = isk.certify(model, X, y, isk.Linf(0.1)).radius
    way, held = np.where(y, -radius, radius)[:, None], radius > 0
    assert (model.predict(X + 0.999 * way) == y)[held].all()
    assert (model.predict(X + 1.001 * way) != y)[held].all()


def test_what_the_rows_would_decide_for_all_members_is_refused():
    X, y = table()
    with pytest.raises(isk.InputError, match="--category shop"):
        fitted(isk.WMSketch(), X, y)
    with pytest.raises(isk.InputError, match="identifier"):
        fitted(isk.WMSketch(category="shop"), X.assign(order_id=range(len(y))), y)
    with pytest.raises(isk.InputError, match="2024-01-31"):
        fitted(isk.WMSketch(category="shop"), X.assign(day=["01/02/2024", "13/02/2024"] * 140), y)
    with pytest.raises(isk.InputError, match="char-ngrams"):
        fitted(isk.WMSketch(), ["今天天气很好", "免费领取大奖"] * 140, y)
    with pytest.raises(isk.InputError, match="could have made that class up"):
        fitted(isk.WMSketch(category="shop"), X, np.r_[y[3:], 2, 2, 2])
    with pytest.raises(isk.InputError, match="max_false_alarms"):
        fitted(isk.WMSketch(category="shop", positive=1, max_false_alarms=0.1), X, y)


@pytest.mark.parametrize("job", [isk.certify, isk.attack, isk.audit])
def test_any_other_model_is_refused_with_the_way_to_one_that_qualifies(job):
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    X, y = np.arange(40.0)[:, None], np.arange(40) // 20
    for model in (isk.OnlineLinear(), LogisticRegression(), DecisionTreeClassifier()):
        with pytest.raises(isk.UnsupportedError, match="--members 201"):
            job(model.fit(X, y), X, y, isk.Poison(rows=1))
