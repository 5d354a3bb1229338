"""Training on Dask: two workers against one on a long job, and each worker's peak memory at two job sizes.

Linux only. Each worker is pinned to a core of its own, since readers would otherwise use every core.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import ironsketch as isk
from benchmarks.harness import duration, print_header, print_row

FILES, ROWS, ENTRIES, IDS = 32, 100_000, 50, 2**20


def write_files(folder: Path, one_class: bool) -> list[Path]:
    """LIBSVM files of sparse rows. Two are drawn and the rest are copies, which cost as much to learn."""
    rng, paths = np.random.default_rng(0), [folder / f"{number}.svm" for number in range(FILES)]
    truth = rng.normal(size=IDS)
    for number, path in enumerate(paths[:2]):
        ids = (IDS ** rng.random((ROWS, ENTRIES))).astype(int)
        scores = truth[ids].sum(axis=1)
        labels = np.full(ROWS, number) if one_class else scores > np.median(scores)
        np.savetxt(path, np.column_stack([labels, ids]), "%d" + " %d:1" * ENTRIES)
    for number, path in enumerate(paths[2:]):
        shutil.copyfile(paths[number % 2], path)
    return paths


def peak_megabytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


def run(paths: list[Path], workers: int) -> tuple[float, list[int], np.ndarray]:
    """Seconds, each worker's peak memory, and the sketch, on a fresh cluster."""
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        for address, core in zip(client.nthreads(), sorted(os.sched_getaffinity(0)), strict=False):
            client.run(os.sched_setaffinity, 0, {core}, workers=[address])
            client.submit(os.sched_setaffinity, 0, {core}, workers=[address]).result()  # the thread that runs tasks

        def fit(files: list[Path]) -> isk.WMSketch:
            model = isk.WMSketch(epochs=1, random_state=0)
            return isk.fit_distributed(model, files, client=client, scratch=paths[0].parent)

        fit(paths[:4])  # loads the kernels on every worker
        started = time.perf_counter()
        model = fit(paths)
        return time.perf_counter() - started, sorted(client.run(peak_megabytes).values()), model.sketch_


def main() -> None:
    print_header("Training on Dask", ["Files", "Rows", "Workers", "Time", "Peak MB of each", "Against one worker"])
    for kind in ("mixed", "of one class"):
        with tempfile.TemporaryDirectory() as folder:
            paths = write_files(Path(folder), kind != "mixed")
            alone, together, short = run(paths, 1), run(paths, 2), run(paths[: FILES // 4], 2)
        if not np.array_equal(alone[2], together[2]):
            raise SystemExit("Two workers gave another model than one.")
        gain = f"{alone[0] / together[0]:.2f}x"
        for files, (seconds, peaks, _), ratio in ((FILES, alone, ""), (FILES, together, gain), (FILES // 4, short, "")):
            memory = ", ".join(map(str, peaks))
            print_row(f"{files} {kind}", f"{files * ROWS:,}", len(peaks), duration(seconds), memory, ratio)
