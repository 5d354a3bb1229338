"""ironsketch warm"""

from ironsketch.cli.main import main
from ironsketch.cli.options import Json
from ironsketch.cli.output import complain, progress, show, table


def warm(*, workers: int | None = None, json: Json = False) -> None:
    """Compile everything now, so that no later command waits. This takes minutes; run it when building an image.

    Args:
        workers: How many processes compile; one for each core by default.
    """
    from ironsketch.sizes import format_bytes
    from ironsketch.threads import core_count
    from ironsketch.validation import check_count
    from ironsketch.warming import run

    if workers is not None:
        check_count("--workers", workers, 1)
    jobs = run.all_jobs()
    with progress("Compiling", f"of {len(jobs)} jobs") as advance:
        done = run.warm(jobs, main, workers or core_count(), advance)
    facts = {"folder": str(done.folder), "kernels": done.kernels, "nbytes": done.nbytes, "shared": done.is_shared}
    show(facts, json, table([("folder", done.folder), ("kernels", done.kernels), ("size", format_bytes(done.nbytes))]))
    if not done.is_shared:
        complain(
            "warning: other users will not get these kernels. To share them, set NUMBA_CACHE_DIR to a folder that "
            "all may read, both now and for later commands, and use umask 022."
        )
