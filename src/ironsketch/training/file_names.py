"""Display names for features that a file names and its reader turns into ids."""

from dataclasses import replace

from ironsketch.model.model import Model
from ironsketch.model.names import LONGEST_NAME
from ironsketch.readers.dataset import Dataset


def with_file_names(model: Model, dataset: Dataset) -> Model:
    names = model.names
    found = {key: name for key, name in dataset.feature_names(names.ids).items() if len(name) <= LONGEST_NAME}
    if not found:
        return model
    words = tuple(found.get(key, word) for key, word in zip(names.ids.tolist(), names.words, strict=True))
    return replace(model, names=replace(names, words=words))
