import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ironsketch as isk
from tests.samples import linear_model, payments

RULES = {
    "amount": isk.Rule(down=45, up=10, step=20, min=150),
    "logins": isk.Rule(up=2.5, step=1, max=6),
    "channel": isk.Rule(to={"web": ["shop", "phone"], "shop": "web"}),
}


def pipeline():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["channel"]), (numbers, ["amount", "logins", "risk"])
    )
    return make_pipeline(columns, LogisticRegression())


def legal_changes(row):
    amounts = [row.amount - 20 * steps for steps in range(3) if not steps or row.amount - 20 * steps >= 150]
    logins = [row.logins + steps for steps in range(3) if not steps or row.logins + steps <= 6]
    channels = [row.channel, *{"web": ["shop", "phone"], "shop": ["web"]}.get(row.channel, [])]
    return pd.DataFrame(itertools.product(amounts, logins, [row.risk], channels), columns=row.index)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "make", [pipeline, isk.OnlineLinear, lambda: isk.WMSketch(size=6, depth=3), isk.CompactClassifier]
)
def test_rules_equal_brute_force(make, classes):
    frame, y = payments()
    y = np.where((classes == 3) & (frame.logins > 7), "busy", y)
    model = make()
    model.set_params(**{"random_state": 0} if "random_state" in model.get_params() else {}).fit(frame, y)
    frame, y, threat = frame[:60], y[:60], isk.Columns(RULES)
    certificate, attack = isk.certify(model, frame, y, threat), isk.attack(model, frame, y, threat)
    for at, (_, row) in enumerate(frame.iterrows()):
        options = legal_changes(row)
        assert certificate.robust[at] == (model.predict(options) == y[at]).all()
        moved = attack.X.iloc[at]
        assert (
            np.isclose(options.amount, moved.amount)
            & (options.logins == moved.logins)
            & (options.channel == moved.channel)
        ).any()
    assert 0 < certificate.accuracy < certificate.clean_accuracy
    assert np.array_equal(model.predict(attack.X) == y, certificate.robust)
    assert attack.X.risk.equals(frame.risk)
    assert attack.X.logins.dtype == np.int64
    for scale in (0.5, 2, 3):
        assert np.array_equal(
            isk.certify(model, frame, y, threat.with_budget(scale)).robust, certificate.radius > scale
        )


@pytest.mark.parametrize("make", [pipeline, isk.OnlineLinear])
def test_a_missing_cell_takes_any_value_within_the_limits(make):
    frame, y = payments(gaps=True)
    model, gaps = make().fit(frame, y), frame.amount.isna().to_numpy()
    frame, y = frame[gaps], y[gaps]
    limited = isk.Columns({"amount": isk.Rule(up=1, min=180, max=320)})
    ends_agree = np.all([model.predict(frame.assign(amount=end)) == y for end in (180.0, 320.0)], axis=0)
    assert np.array_equal(isk.certify(model, frame, y, limited).robust, ends_agree)
    assert np.array_equal(~isk.attack(model, frame, y, limited).success, ends_agree)
    unlimited = isk.Columns({"amount": isk.Rule(up=1)})
    assert isk.certify(model, frame, y, unlimited).accuracy == isk.attack(model, frame, y, unlimited).accuracy == 0
    assert isk.attack(model, frame, y, isk.Columns({"logins": isk.Rule(up=1)})).X.amount.isna().all()


def test_a_zero_budget_freezes_its_column_and_the_kind_of_frame_is_kept():
    frame, threat = (
        pl.DataFrame({"a": [1.0], "b": [1.0]}),
        isk.Columns({"a": isk.Rule(), "b": isk.Rule(down=0.5, up=0.5)}),
    )
    assert isk.attack(linear_model([1, 1], 0), frame, [1], threat).X.equals(pl.DataFrame({"a": [1.0], "b": [0.5]}))


def test_dates_move_in_days():
    frame = pd.DataFrame({"opened": pd.date_range("2024-01-01", periods=100)})
    y = np.arange(100) >= 50
    model, threat = isk.OnlineLinear(random_state=0).fit(frame, y), isk.Columns({"opened": isk.Rule(up=10, step=1)})
    assert isk.certify(model, frame, y, threat).accuracy == pytest.approx(0.9, abs=0.011)
    assert isk.attack(model, frame, y, threat).X.opened[0] == pd.Timestamp("2024-01-11")


def test_any_category_means_those_seen_in_training():
    frame, y = payments()
    model = isk.OnlineLinear(random_state=0).fit(frame, y)
    radii = [
        isk.certify(model, frame, y, isk.Columns({"channel": isk.Rule(to=to)})).radius
        for to in ("any", ["web", "shop", "phone"])
    ]
    assert np.array_equal(*radii)


def test_toml(tmp_path):
    (path := tmp_path / "rules.toml").write_text(
        'attackers = ["fraud"]\n[amount]\ndown = 45\nup = 10\nstep = 20\nmin = 150\n'
        "[logins]\nup = 2.5\nstep = 1\nmax = 6\n"
        '[channel.to]\nweb = ["shop", "phone"]\nshop = "web"\n'
    )
    assert isk.read_rules(path) == isk.Columns(RULES, attackers=["fraud"])
    path.write_text("[amount]\nupp = 5\n")
    with pytest.raises(isk.InputError, match="keys down, up"):
        isk.read_rules(path)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"amont": isk.Rule()}, "no column 'amont'"),
        ({"channel": isk.Rule(up=1)}, "holds strings"),
        ({"amount": isk.Rule(to=["x"])}, "as a category"),
    ],
)
def test_a_rule_must_suit_its_column(rules, message):
    frame, y = payments()
    with pytest.raises(isk.InputError, match=message):
        isk.certify(isk.OnlineLinear().fit(frame, y), frame, y, isk.Columns(rules))


@pytest.mark.parametrize("values", [[False, True], [1.0, 2.0], ["", "NA"], [None, "x"]])
@pytest.mark.parametrize("ours", [False, True])
def test_rules_spell_categories_as_the_column_does(values, ours):
    y = np.arange(40) % 2
    cells = pd.Series(np.array(values)[y], dtype=object if None in values else None)
    frame = pd.DataFrame({"c": cells.astype("category") if ours else cells, "n": 0.0})
    encoded = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["c"]))
    model = (isk.OnlineLinear(random_state=0) if ours else make_pipeline(encoded, LogisticRegression())).fit(frame, y)
    for to in ({values[0]: [values[1]], values[1]: [values[0]]}, values, "any"):
        threat = isk.Columns({"c": isk.Rule(to=to)})
        certificate = isk.certify(model, frame, y, threat)
        assert (certificate.clean_accuracy, certificate.accuracy) == (1, 0)
        assert model.score(isk.attack(model, frame, y, threat).X, y) == 0
    with pytest.raises(isk.InputError, match="no category 'typo'"):
        isk.certify(model, frame, y, isk.Columns({"c": isk.Rule(to={"typo": values})}))


def test_positions_in_a_reordered_frame_are_refused():
    frame, y = payments()
    model, reordered = isk.OnlineLinear().fit(frame, y), frame[frame.columns[::-1]]
    for threat in (isk.Linf(1, mask=[True, False, False, False]), isk.Columns({0: isk.Rule(up=1)})):
        with pytest.raises(isk.InputError, match="another order"):
            isk.certify(model, reordered, y, threat)


def test_float32_rounding_does_not_cost_the_attacker_a_step():
    threat = isk.Columns({0: isk.Rule(up=1, step=0.1, max=1)})
    model, X = linear_model([1], -0.95), np.float32([[0.1]])
    assert not isk.certify(model, X, [0], threat).robust.any()
    assert isk.attack(model, X, [0], threat).X[0, 0] == 1
