"""Running the jobs in worker processes, and leaving their kernels in one folder."""

import io
import multiprocessing
import os
import shlex
import signal
import stat
import tempfile
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple, Protocol

from ironsketch import kernel_cache
from ironsketch.errors import InputError
from ironsketch.warming.commands import Main, command_jobs
from ironsketch.warming.in_memory import in_memory_jobs

_DONE, _REFUSED = 0, 2


class Job(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, main: Main) -> None: ...


class Warmed(NamedTuple):
    folder: Path
    kernels: int  # one for each set of argument types
    nbytes: int
    is_shared: bool  # other users look in the folder, and may read it


def all_jobs() -> list[Job]:
    return [*in_memory_jobs(), *command_jobs()]


def warm(jobs: Sequence[Job], main: Main, workers: int, on_job: Callable[[int], None]) -> Warmed:
    """`main` runs a command line. Compiling holds the GIL, hence processes."""
    folder = kernel_cache.writable_folder()
    if folder is None:
        tried = " or ".join(map(str, kernel_cache.folders()))
        raise InputError(f"Cannot write kernels to {tried}. Set NUMBA_CACHE_DIR to a folder that can be written.")
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        pool = ProcessPoolExecutor(workers, spawn, _start_worker, (folder,))
        try:
            runs = [pool.submit(run_job, job, main, scratch) for job in jobs]
            for _ in as_completed(runs):
                on_job(1)
        finally:
            pool.shutdown(cancel_futures=True)
    # A job's error is raised only now, so that it costs the other jobs nothing.
    files = [_kept_in(folder, name) for name in {name for run in runs for name in run.result()}]
    return Warmed(folder, len(files), sum(file.stat().st_size for file in files), _is_shared(folder, files))


def run_job(job: Job, main: Main, scratch: str | Path) -> set[str]:
    """Returns the cache's names for all the kernels that this process has used."""

    def quietly(arguments: list[str]) -> int:
        errors = io.StringIO()
        with Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stdout(nowhere), redirect_stderr(errors):
            status = main(arguments)
        if status not in (_DONE, _REFUSED):
            raise RuntimeError(f"{job.name}: ironsketch {shlex.join(arguments)}\n{errors.getvalue()}")
        return status

    with chdir(tempfile.mkdtemp(dir=scratch)), warnings.catch_warnings(action="ignore"):
        job.run(quietly)
    return set(kernel_cache.asked_for)


def _start_worker(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # end at once, and in silence
    if os.environ.get("NUMBA_CACHE_DIR"):  # a relative path would follow the worker into each job's folder
        os.environ["NUMBA_CACHE_DIR"] = str(folder.absolute().parent)


def _kept_in(folder: Path, name: str) -> Path:
    """A kernel that was found in this user's own folder is copied to where everyone looks."""
    if not (folder / name).exists() and (content := kernel_cache.read(name)):
        kernel_cache.write(name, content)
    if not (folder / name).exists():
        raise InputError(f"Cannot save the kernel {name} in {folder}. Is the disk full?")
    return folder / name


def _is_shared(folder: Path, files: list[Path]) -> bool:
    may_enter = all(path.stat().st_mode & stat.S_IXOTH for path in (folder, *folder.resolve().parents))
    may_read = all(file.stat().st_mode & stat.S_IROTH for file in files)
    return folder == kernel_cache.folders()[0] and may_enter and may_read
