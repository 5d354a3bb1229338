from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.errors import DataWarning
from tests.samples import messages, payments


def customers(rows=400):
    frame, y = payments(rows)
    return frame.assign(email=[f"person{at}@example.com" for at in range(rows)], customerID=np.arange(rows) + 7000), y


def saved(model, path, **options):
    model.save(path / "m.isk", **options)
    return (path / "m.isk").read_bytes(), isk.load(path / "m.isk")


@pytest.mark.parametrize("options", [[], ["--budget", 64]])
def test_identifiers_are_left_out_unless_asked_for_and_never_stored(cli, options):
    frame, y = customers()
    frame.assign(label=y).to_csv("rows.csv", index=False)
    frame.drop(columns=["email", "customerID"]).to_csv("new.csv", index=False)
    ran = cli("train", "rows.csv", "-o", "m.isk", "--json", *options)
    assert ran.json["left_out"] == ["email", "customerID"]
    assert "--category" in ran.err
    assert cli("predict", "m.isk", "new.csv").out == cli("predict", "m.isk", "rows.csv").out != ""
    forced = cli("train", "rows.csv", "-o", "m.isk", "--json", "--category", "EMAIL", "--category", 5, *options)
    assert (forced.json["categories"], forced.err) == (["channel", "email", "customerID"], "")
    assert not any(text in Path("m.isk").read_bytes() for text in (b"@example", b'"7001'))


def test_python_leaves_identifiers_out_too():
    frame, y = customers()
    with pytest.warns(DataWarning, match="'email', 'customerID'"):
        model = isk.OnlineLinear(random_state=0).fit(frame, y).partial_fit(frame, y)
    plain = isk.OnlineLinear(random_state=0).fit(*payments(400)).partial_fit(*payments(400))
    assert np.array_equal(model.decision_function(frame), plain.decision_function(frame))
    with pytest.raises(isk.InputError, match="No column is left"):
        isk.OnlineLinear().fit(frame[["email", "customerID"]], y)


def test_a_stream_saves_only_values_that_have_become_common(tmp_path):
    frame, y = payments(200)
    model = isk.OnlineLinear(category="shop")
    for batch in range(5):
        model.partial_fit(frame.assign(shop=["steady", *(f"once-{batch}-{at}" for at in range(99)), *[""] * 100]), y)
    content, loaded = saved(model, tmp_path)
    assert b"steady" in content
    assert b"once-" not in content
    with pytest.raises(isk.UnsupportedError, match="list the ones allowed"):
        isk.certify(loaded, frame.assign(shop=""), y, isk.Columns({"shop": isk.Rule(to="any")}))


def test_no_number_or_whole_message_is_stored_as_a_word(tmp_path):
    texts, y = messages()
    texts[:2] = "call 07700900123 now", "今天晚上我们一起去吃饭好不好"
    content, loaded = saved(isk.OnlineLinear().fit(texts, y), tmp_path)
    assert b"07700900123" not in content
    assert texts[1] not in loaded.model_.names.words
    assert b"prize" in content


def test_no_mailbox_in_a_text_and_no_card_in_many_rows_is_stored(tmp_path):
    texts, y = messages(400)
    texts[:3] = "write to jdoeprivate@example.com", "lunch@noon", "lunch"
    cards = [f"4111-1111-1111-{1000 + at % 40}" for at in range(400)]
    content, loaded = saved(isk.OnlineLinear().fit(pd.DataFrame({"text": texts, "card": cards}), y), tmp_path)
    assert b"jdoeprivate" not in content
    assert b"4111-" not in content
    assert "lunch" in loaded.model_.names.words


def test_a_compact_model_names_what_predicts_and_any_category_stays_exact(tmp_path):
    rng = np.random.default_rng(0)
    towns = np.array([f"town{at:02}" for at in range(40)])
    frame = pd.DataFrame({"town": rng.choice(towns, 800), "age": rng.normal(size=800)})
    y = frame.town.isin(towns[:4]) | (frame.age > 1)
    _, model = saved(isk.CompactClassifier(budget=32, random_state=0).fit(frame, y), tmp_path)
    named = model.model_.names.categories["town"]
    assert len(named) <= len(model.top_features(99)) + 1 < 12
    robust = np.all([model.predict(frame.assign(town=town)[:200]) == y[:200] for town in named], axis=0)
    with pytest.warns(DataWarning, match="no category"):
        model.predict(frame.assign(town="elsewhere"))
    assert np.array_equal(robust, np.all([model.predict(frame.assign(town=t)[:200]) == y[:200] for t in towns], axis=0))
    certificate = isk.certify(model, frame[:200], y[:200], isk.Columns({"town": isk.Rule(to="any")}))
    assert np.array_equal(certificate.robust, robust)
    unnamed = next(town for town in towns.tolist() if town not in named)
    isk.certify(model, frame, y, isk.Columns({"town": isk.Rule(to={unnamed: ["town00"]})}))
    with pytest.raises(isk.InputError, match="had no category"):
        isk.certify(model, frame, y, isk.Columns({"town": isk.Rule(to={"twon05": ["town00"]})}))


def test_a_file_with_no_names_scores_the_same_and_refuses_any_category(cli, tmp_path):
    frame, y = payments(400)
    frame["text"] = messages(400)[0]
    model = isk.WMSketch(budget="8KB").fit(frame, y)
    content, loaded = saved(model, tmp_path, names=False)
    assert np.array_equal(loaded.decision_function(frame), model.decision_function(frame))
    assert len(content) < model.nbytes_ + 3000  # the header names the columns and settings
    with pytest.raises(isk.UnsupportedError, match="list the ones allowed"):
        isk.certify(loaded, frame, y, isk.Columns({"channel": isk.Rule(to="any")}))
    frame.assign(label=y).to_csv("rows.csv", index=False)
    assert cli("train", "rows.csv", "-o", "bare.isk", "--no-names", "--json").json["names_nbytes"] == 0
    assert not any(name in file for name in (b"prize", b"phone") for file in (content, Path("bare.isk").read_bytes()))


def test_a_sketch_names_all_words_that_occur_together():
    model = isk.WMSketch(random_state=0).fit(["free prize", "lunch today"] * 20, [1, 0] * 20)
    assert {name for name, _ in model.top_features()} == {"free", "prize", "lunch", "today"}


def test_a_compact_model_with_no_names_takes_its_budget_and_a_header(tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(900, size=8)) for _ in range(300)]
    model = isk.CompactClassifier(budget="2KB", random_state=0).fit(texts, np.arange(300) % 2)
    content, loaded = saved(model, tmp_path, names=False)
    assert np.array_equal(loaded.decision_function(texts), model.decision_function(texts))
    assert 1024 < len(content) - 8 - int.from_bytes(content[:8], "little") <= 2048 + 16  # and two labels
    assert len(content) < model.nbytes_ + 1536
