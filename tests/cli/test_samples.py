from pathlib import Path

import pandas as pd


def test_the_files_are_the_same_each_time_and_the_alarms_are_rare(cli):
    names = cli("samples", "--json").json["files"]
    assert cli("samples").status == cli("samples", "new/folder").status == 0
    assert all(Path(name).read_bytes() == Path("new/folder", name).read_bytes() for name in names)
    assert 0.08 < (pd.read_csv("messages-train.csv").label == "spam").mean() < 0.12
    assert 0.03 < (pd.read_csv("payments-train.csv").label == "fraud").mean() < 0.05


def test_a_file_of_the_same_name_is_kept_and_nothing_is_written(cli):
    Path("rules.toml").write_text("mine")
    ran = cli("samples")
    assert (ran.status, "rules.toml exists" in ran.err) == (2, True)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("rules.toml", "mine")]


def test_the_reports_hold_spam_that_a_filter_misses_until_it_learns_from_them(cli):
    cli("samples")
    cli("train", "messages-train.csv", "-o", "old.isk", "--seed", 0)
    cli("train", "reports.csv", "--from", "old.isk", "-o", "new.isk")
    old, new = (cli("evaluate", name, "reports-test.csv", "--json").json["accuracy"] for name in ("old.isk", "new.isk"))
    assert old < 0.97 < new
