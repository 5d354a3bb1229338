"""ironsketch samples"""

from pathlib import Path

from ironsketch.atomic import write_new_files
from ironsketch.cli.options import Json
from ironsketch.cli.output import show, table


def samples(folder: Path = Path(), /, *, json: Json = False) -> None:
    """Write the made-up messages, payments and rules that the manual's commands read.

    Args:
        folder: Where to write them. No file that is already there is changed.
    """
    from ironsketch.datasets.files import sample_files

    files = {folder / file.name: file for file in sample_files()}
    write_new_files({path: file.content.encode() for path, file in files.items()})
    show(
        {"files": [str(path) for path in files]},
        json,
        table([(path, file.holds) for path, file in files.items()]),
        "The rows are generated and model-labelled. They show how the commands work, not how well a model will do.",
    )
