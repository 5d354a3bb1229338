"""Training on Dask: two workers against one on a long job, and each worker's peak memory at two job sizes.

    python benchmarks/cluster.py [--files 32] [--rows 100000] [--one-class]

Linux only. Each worker is pinned to a core of its own, since readers would otherwise use every core.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import ironsketch as isk

ENTRIES, IDS = 50, 2**20


def write_files(folder: Path, count: int, rows: int, one_class: bool) -> list[Path]:
    """LIBSVM files of sparse rows. Two are drawn and the rest are copies, which cost as much to learn."""
    rng, paths = np.random.default_rng(0), [folder / f"{number}.svm" for number in range(count)]
    truth = rng.normal(size=IDS)
    for number, path in enumerate(paths[:2]):
        ids = (IDS ** rng.random((rows, ENTRIES))).astype(int)
        scores = truth[ids].sum(axis=1)
        labels = np.full(rows, number) if one_class else scores > np.median(scores)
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
            n_workers=workers, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):  # fmt: skip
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=32)
    parser.add_argument("--rows", type=int, default=100_000, help="in each file")
    parser.add_argument("--one-class", action="store_true", help="each file holds one class, so rows must be mixed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = write_files(Path(folder), options.files, options.rows, options.one_class)
        runs = []
        for files, workers in (paths, 1), (paths, 2), (paths[: max(len(paths) // 4, 2)], 2):
            seconds, peaks, _ = measured = run(files, workers)
            rows, megabytes = len(files) * options.rows, sum(path.stat().st_size for path in files) / 2**20
            print(f"{workers} worker(s), {rows:,} rows ({megabytes:,.0f} MB): {seconds:.1f} s,", end=" ")
            print(f"{rows / seconds:,.0f} rows/s, peak MB of each worker {peaks}")
            runs.append(measured)
    one, two, _ = runs
    print(f"Two workers against one: {one[0] / two[0]:.2f}x. Same model: {np.array_equal(one[2], two[2])}")


if __name__ == "__main__":
    main()
