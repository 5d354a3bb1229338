"""at_most, shares, blanking and groups of dummies: certified, attacked and trained on."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ironsketch as isk
from tests.samples import payments

VIA = ["via_phone", "via_shop"]  # "web" is the dropped category
GROUPS = {"via": VIA}
RULES = {
    "amount": isk.Rule(down="20%", up=10, min=150),
    "logins": isk.Rule(up="50%", down=1, step=1, blank=True),
    "via": isk.Rule(to={None: ["via_shop"], "via_shop": ["via_phone", None]}),
}
MODELS = [
    lambda: make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
    lambda: isk.OnlineLinear(random_state=0),
    lambda: isk.CompactClassifier(random_state=0),
]


def with_dummies(rows=600, seed=0):
    frame, y = payments(rows, seed=seed)
    return pd.get_dummies(frame, columns=["channel"], prefix="via").drop(columns="via_web"), y


def edits(frame):
    """For each ruled column, its changes. Each is at an end of an interval, where a linear score is worst."""
    amount, logins, phone, shop = frame.amount, frame.logins, frame.via_phone, frame.via_shop
    lowest = np.maximum(0.8 * amount, np.minimum(amount, 150))
    yield [{"amount": lowest}, {"amount": amount + 10}]
    yield [{"logins": logins - 1}, {"logins": logins + logins // 2}, {"logins": np.nan}]
    yield [{"via_shop": ~phone}, {"via_shop": False, "via_phone": phone | shop}, {"via_shop": False}]


@pytest.mark.filterwarnings("ignore:In all")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("make", MODELS)
def test_rules_equal_brute_force(make, classes):
    frame, y = with_dummies()
    y = np.where((classes == 3) & (frame.logins > 7), "busy", y)
    model, frame, y = make().fit(frame, y), frame[:150], y[:150]
    kept = {}
    for choice in itertools.product(*([{}, *changes] for changes in edits(frame))):
        right = model.predict(frame.assign(**choice[0], **choice[1], **choice[2])) == y
        count = sum(map(bool, choice))
        kept[count] = kept.get(count, True) & right
    for at_most in (1, 2, None):
        threat = isk.Columns(RULES, at_most=at_most, groups=GROUPS)
        robust = np.all([kept[count] for count in range((at_most or 3) + 1)], axis=0)
        certificate, moved = isk.certify(model, frame, y, threat), isk.attack(model, frame, y, threat).X
        assert 0 < robust.mean() < kept[0].mean()
        assert np.array_equal(certificate.robust, robust)
        assert np.array_equal(model.predict(moved) == y, robust)
        changed = moved != frame
        assert (changed[["amount", "logins"]].sum(axis=1) + changed[VIA].any(axis=1)).max() <= (at_most or 3)
        assert (moved[VIA].sum(axis=1) <= 1).all()
        assert (moved[VIA].dtypes == "bool").all()
        assert np.array_equal(isk.certify(model, frame, y, threat.with_budget(2)).robust, certificate.radius > 2)


@pytest.mark.parametrize("make", [*MODELS, lambda: isk.Scorecard(random_state=0)])
def test_a_group_may_become_any_column_or_none(make):
    frame, y = with_dummies()
    model, threat = make().fit(frame, y), isk.Columns({"via": isk.Rule(to="any")}, groups=GROUPS)
    states = [frame.assign(via_phone=state == 1, via_shop=state == 2) for state in range(3)]
    robust = np.all([model.predict(rows) == y for rows in states], axis=0)
    assert robust.mean() < model.score(frame, y)
    assert np.array_equal(isk.certify(model, frame, y, threat).robust, robust)
    assert np.array_equal(~isk.attack(model, frame, y, threat).success, robust)
    with pytest.raises(isk.InputError, match="not of dummy columns"):
        isk.certify(model, frame.assign(via_phone=True), y, threat)


def test_a_category_may_be_left_blank():
    frame, y = payments()
    frame.loc[(y == "ok") & (frame.index % 2 == 0), "channel"] = None
    model = isk.OnlineLinear(random_state=0).fit(frame, y)
    blank, named = (
        isk.certify(model, frame, y, isk.Columns({"channel": rule}))
        for rule in (isk.Rule(blank=True), isk.Rule(to=[None]))
    )
    assert np.array_equal(blank.radius, named.radius)
    assert blank.accuracy < blank.clean_accuracy


def test_toml_words_and_model_files(tmp_path):
    (path := tmp_path / "rules.toml").write_text(
        'at_most = 2\ngroups = { via = ["via_phone", "via_shop"] }\n'
        '[amount]\ndown = "20%"\nblank = true\n[logins]\nblank = true\n[via]\nto = { "" = ["via_shop"] }\n'
    )
    rules = {
        "amount": isk.Rule(down="20%", blank=True),
        "logins": isk.Rule(blank=True),
        "via": isk.Rule(to={"": ["via_shop"]}),
    }
    threat = isk.read_rules(path)
    assert threat == isk.Columns(rules, at_most=2, groups=GROUPS)
    assert threat.describe() == (
        "change at most 2 of amount (down 20%, or left blank), logins (left blank), via (blank to via_shop)"
    )
    frame, y = with_dummies()
    isk.CompactClassifier(threat=threat).fit(frame, y).save(tmp_path / "model.isk")
    model = isk.load(tmp_path / "model.isk")
    assert model.threat == threat
    assert "1 of the 5 columns (risk)" in isk.audit(model, frame, y, threat).verdict()
    path.write_text("[groups]\nup = 1\n[at_most]\ndown = 1\n")
    assert set(isk.read_rules(path).rules) == {"groups", "at_most"}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: isk.Columns({"amount": isk.Rule(down="20")}), "share of the cell"),
        (lambda: isk.Columns({"amount": isk.Rule(down="-5%")}), "share of the cell"),
        (lambda: isk.Columns({"amount": isk.Rule(blank="no")}), "True or False"),
        (lambda: isk.Columns(RULES, at_most=0), "at_most"),
        (lambda: isk.Columns(RULES, groups={"via": "via_shop"}), "must list the columns"),
        (lambda: isk.Columns({"via": isk.Rule(up=1)}, groups=GROUPS), "takes `to` or `blank`"),
        (lambda: isk.Columns({"via": isk.Rule(to=["shop"])}, groups=GROUPS), "has no column 'shop'"),
        (lambda: isk.Columns({"via_shop": isk.Rule(up=1)}, groups=GROUPS), "name the same column"),
        (lambda: isk.Columns({"amount": isk.Rule(blank=True)}), "cannot read a row"),
    ],
)
def test_bad_rules_are_refused(make, message):
    frame, y = with_dummies()
    with pytest.raises(isk.InputError, match=message):
        isk.certify(make_pipeline(StandardScaler(), LogisticRegression()).fit(frame, y), frame, y, make())


def test_a_misspelt_category_is_refused_by_a_model_with_no_names(tmp_path):
    frame, y = payments()
    isk.OnlineLinear().fit(frame, y).save(tmp_path / "model.isk", names=False)
    model, others = isk.load(tmp_path / "model.isk"), (frame.channel != "web").to_numpy()
    isk.certify(model, frame[others], y[others], isk.Columns({"channel": isk.Rule(to={"web": ["shop"]})}))
    with pytest.raises(isk.InputError, match="no category 'wbe'"):
        isk.certify(model, frame, y, isk.Columns({"channel": isk.Rule(to={"wbe": ["shop"]})}))


def fragile_table(seed):
    """`sturdy` tells the classes apart fairly well, and the other columns better."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=1500)
    columns = {name: 100 + 10 * y + rng.normal(size=len(y)) * 4 for name in ("a", "b", "c")}
    via = np.where(rng.random(len(y)) < 0.97, y, 1 - y) == 1
    return pd.DataFrame(columns | {"sturdy": y + rng.normal(size=len(y)) / 2.5, "via_a": via, "via_b": ~via}), y


@pytest.mark.parametrize("kind", [isk.CompactClassifier, isk.AWMSketch, isk.Scorecard])
@pytest.mark.parametrize(
    "threat",
    [
        isk.Columns(dict.fromkeys("abc", isk.Rule(down="10%", up="10%"))),
        isk.Columns(dict.fromkeys("abc", isk.Rule(down=40, up=40)), at_most=1),
        isk.Columns(
            {"via": isk.Rule(to="any")} | dict.fromkeys("abc", isk.Rule(up=3, down=3)),
            groups={"via": ["via_a", "via_b"]},
        ),
        isk.Columns(dict.fromkeys([*"abc", "via_a", "via_b"], isk.Rule(blank=True))),
    ],
)
def test_training_follows_each_rule(kind, threat):
    plain, hardened = (kind(threat=each, random_state=0).fit(*fragile_table(0)) for each in (None, threat))
    before, after = (isk.certify(model, *fragile_table(1), threat).accuracy for model in (plain, hardened))
    assert after > max(before + 0.02, 0.85)


@pytest.mark.parametrize("kind", [isk.CompactClassifier, isk.AWMSketch, isk.Scorecard])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_column_that_moves_one_way_without_limit_is_made_monotone(kind, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=900)
    X = np.column_stack([y == 1, y != 1, y]) + rng.normal(size=(900, 3)) * [0.2, 0.2, 0.5]
    threat = isk.Columns({0: isk.Rule(up=None), 1: isk.Rule(up=None)}, attackers=[1])
    assert isk.certify(kind(random_state=0).fit(X, y), X, y, threat).recall[1] < 0.5
    model = kind(threat=threat, random_state=0).fit(X, y)
    certificate = isk.certify(model, X, y, threat)
    assert certificate.recall[1] == certificate.clean_recall[1] > 0.95
    assert (model.predict(X[y == 1] + [0, 1e6, 0]) == 1).mean() > 0.95


@pytest.mark.parametrize(
    ("cells", "target"),
    [([1, 0], False), (["1", "0"], "false"), ([True, False], 0), ([b"a", b"b"], b"b"), ([b"a", b"b"], np.bytes_(b"b"))],
)
def test_a_rule_reaches_a_category_in_whatever_type_names_it(cells, target):
    X, y = pd.DataFrame({"kind": cells * 50}), [1, 0] * 50
    model = isk.OnlineLinear(category="kind", random_state=0).fit(X, y)
    certificate = isk.certify(model, X, y, isk.Columns({"kind": isk.Rule(to=[target])}, attackers=[1]))
    assert certificate.clean_recall[1] == 1 and certificate.recall[1] == 0
