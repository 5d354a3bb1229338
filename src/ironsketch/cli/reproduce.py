"""ironsketch reproduce"""

from pathlib import Path
from typing import Any

from ironsketch.atomic import PAGE, RESULTS, check_output
from ironsketch.cli.options import DEFAULT_DATA, DataOptions, Json, Scheduler, number_list
from ironsketch.cli.output import progress, show, table
from ironsketch.errors import InputError


def reproduce(
    *,
    out: Path = Path("reproduction"),
    train: Path | None = None,
    test: Path | None = None,
    sizes: str = "8,16,32,64",
    depths: str = "1,2,4,8",
    deltas: str = "0,0.05,0.1,0.15,0.2,0.25,0.3,0.35,0.4",
    n_seeds: int = 20,
    seed: int = 1,
    clip: bool = False,
    bounds: str | None = None,
    threads: int | None = None,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: DataOptions = DEFAULT_DATA,
) -> None:
    """Run the experiment of "Robustness of Sketched Linear Classifiers to Adversarial Attacks".

    Args:
        out: The folder for report.html and results.csv.
        train: Numeric two-class training data, in place of the bundled MNIST 3s and 7s.
        test: The data to attack; it goes with --train.
        sizes: Sketch sizes k.
        depths: Sketch depths s.
        deltas: How far each feature moves.
        n_seeds: Sketches of each size and depth.
        seed: Decides the order of the training rows and all hashes.
        clip: Keep perturbed values within 0 and 1.
        bounds: Keep them within another range, such as 0,255.
        threads: Cores to use; all by default. The result is the same.
    """
    from ironsketch.studies.paper import reproduction
    from ironsketch.studies.paper.curves import Curves
    from ironsketch.training.sample import read_pair

    if (train is None) != (test is None):
        raise InputError("--train and --test go together.")
    grid: dict[str, Any] = {
        "sizes": number_list(sizes, "--sizes", int),
        "depths": number_list(depths, "--depths", int),
        "deltas": number_list(deltas, "--deltas"),
    }
    grid["clip"] = tuple(number_list(bounds, "--bounds")) if bounds else clip
    if out.exists():
        check_output(out / "results.csv", RESULTS, train, test)
        check_output(out / "report.html", PAGE, train, test)
    with progress("Training and attacking sketches"):
        if train and test:
            grid["train"], grid["test"] = read_pair(train, test, reading.options())
        run = reproduction.reproduce(
            **grid,
            n_seeds=n_seeds,
            random_state=seed,
            threads=threads,
            client=scheduler,
        )
        out.mkdir(parents=True, exist_ok=True)
        run.to_csv(out / "results.csv")
        run.to_html(out / "report.html")
    curves = Curves(run.results)
    at = curves.nearest(0.2) if len(curves.deltas) > 1 else 0
    rows = [[f"accuracy at delta {curves.deltas[at]:g}", *(f"k={size}" for size in curves.sizes), "uncompressed"]]
    for name, adversary, place in [
        ("no attack", "white-box", 0),
        *((name, name, at) for name in reproduction.ADVERSARIES),
    ]:
        learner = f"{curves.of(None, adversary)[place]:.1%}" if curves.has(adversary) else ""
        rows.append([name, *(f"{accuracy:.1%}" for accuracy in curves.at(adversary, place)), learner])
    judged = [claim.holds for claim in run.claims if claim.in_paper and claim.holds is not None]
    verdict = f"This run bears out {sum(judged)} of the paper's {len(judged)} claims that it can test."
    show(run.to_dict(), json, table(rows), f"{verdict}\nReport: {out / 'report.html'}")
