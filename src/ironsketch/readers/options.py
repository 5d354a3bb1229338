"""What the user may say about data files."""

from dataclasses import dataclass

from ironsketch.readers.batch import Layout


@dataclass(frozen=True)
class ReadOptions:
    """How to read data files. Whatever is left as None is decided from the file."""

    label: str | None = None  # a name, or a position from 0 (-1 is the last)
    text: tuple[str, ...] = ()  # names or positions of columns that must be read as strings
    format: str | None = None  # a name in formats/catalogue.py
    encoding: str | None = None
    header: bool | None = None
    labelled: bool = True  # False when predicting: labels are optional and ignored
    layout: Layout | None = None  # the training file's layout, when a model reads later files
    category: tuple[str, ...] = ()  # columns to read as strings although they look like numbers
    ignore: tuple[str, ...] = ()  # columns to leave out
    classes: tuple[str, ...] = ()  # the model's labels, which tell the label column from an ignored one
    tags: bool = False  # give a TaggedBatch, if the format has tags
    training: bool = False  # true of the options that make a layout, and of their copies for the files that follow

    def __post_init__(self) -> None:
        if self.layout is None and self.labelled:
            object.__setattr__(self, "training", True)

    @property
    def only_text_column(self) -> str | None:
        """The name of the model's only input column, if that holds strings."""
        inputs = self.layout.inputs if self.layout else {}
        return next(iter(inputs)) if list(inputs.values()) == ["string"] else None
