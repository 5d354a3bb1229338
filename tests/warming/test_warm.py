import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ironsketch import kernel_cache
from ironsketch.cli.main import main
from ironsketch.kinds.table import KINDS
from ironsketch.threats.catalogue import THREATS
from ironsketch.warming import commands, run

JOBS = {job.name: job for job in commands.command_jobs()}
SMALL_JOB = replace(JOBS["linear on numbers.csv, 2 classes"], groups=(("train TRAIN -o model.isk",),))


def test_the_jobs_reach_every_kernel():
    script = Path(__file__).with_name("unreached.py")
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert ran.stdout.strip() == "[]", ran.stderr[-2000:]


def test_the_jobs_name_every_kind_and_threat():
    words = {word for job in JOBS.values() for group in job.groups for line in group for word in line.split()}
    threats = {"columns" if word.endswith(".toml") else word.partition(":")[0] for word in words}
    assert set(KINDS) <= words
    assert set(THREATS) <= threats


def test_a_kernel_in_the_users_own_folder_is_copied_to_the_shared_one(cli, tmp_path, monkeypatch):
    shared, own = tmp_path / "shared", tmp_path / "own"
    monkeypatch.setattr(kernel_cache, "folders", lambda: [own])
    kernel_cache.write("kernel", b"machine code")
    monkeypatch.setattr(kernel_cache, "folders", lambda: [shared, own])
    assert run._kept_in(kernel_cache.writable_folder(), "kernel").read_bytes() == (own / "kernel").read_bytes()
    assert not run._is_shared(own, [own / "kernel"])


def test_the_command_runs_jobs_in_workers_and_counts_their_kernels(cli, monkeypatch):
    monkeypatch.setattr(run, "all_jobs", lambda: [SMALL_JOB])
    facts = cli("warm", "--workers", 1, "--json").json
    assert Path(facts["folder"]) in kernel_cache.folders()
    assert 2 <= facts["kernels"] <= len([*Path(facts["folder"]).iterdir()])
    assert not list(Path().iterdir())


def test_it_refuses_at_once_when_no_folder_can_be_written(cli, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", "file")
    ran = cli("warm")
    assert (ran.status, "Set NUMBA_CACHE_DIR" in ran.err) == (2, True)


def test_a_refusal_is_skipped_but_a_crash_names_its_command(tmp_path):
    run.run_job(replace(SMALL_JOB, groups=(("train absent.csv -o model.isk",),)), main, tmp_path)
    with pytest.raises(RuntimeError, match=r"ironsketch train numbers\.csv"):
        run.run_job(SMALL_JOB, lambda arguments: 3, tmp_path)
