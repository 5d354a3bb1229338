"""Opening a model file of any kind: ours, skops, or a pickle that the user trusts.

A skops file is refused if it holds a type that skops does not trust, other than a NumPy dtype or scikit-learn 1.6's
list of remaining columns. Trees, calibrated models and users' own functions must be trusted by name.
"""

from __future__ import annotations

import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ironsketch.errors import InputError
from ironsketch.model.file import is_model_file, load_model
from ironsketch.model.model import own_model

INSTALL = "pip install 'ironsketch[skops]'"
# Plain data that skops does not list, though every imputer holds the first, and 1.6's ColumnTransformer the second.
_HARMLESS = ("numpy.dtype", "sklearn.compose._column_transformer._RemainderColsList")


def load_classifier(path: Path, *, trust_pickle: bool = False, trusted_types: Collection[str] = ()) -> Any:
    """A `Model`, or someone else's classifier. No code from the file runs unless it is trusted."""
    if not path.is_file() or is_model_file(path):
        return load_model(path)
    is_skops = zipfile.is_zipfile(path)
    if not is_skops and not trust_pickle:
        raise InputError(
            f"{path} is not an ironsketch model file or a skops file, or its start is damaged. Loading a joblib or "
            "pickle file runs the code in it; if this is one, and you trust its maker, pass --trust-pickle."
        )
    try:
        loaded = _from_skops(path, [*_HARMLESS, *trusted_types]) if is_skops else _from_pickle(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # rebuilding objects can fail in any way
        kind = "a skops file" if is_skops else "a joblib or pickle file"
        raise InputError(
            f"{path} cannot be loaded as {kind}: {type(error).__name__}: {error}. It needs the modules and versions "
            "that it was saved with."
        ) from None
    if not callable(getattr(loaded, "predict", None)):
        raise InputError(f"{path} holds a {type(loaded).__name__}, not a classifier. Save the whole fitted pipeline.")
    return own_model(loaded) or loaded


def _from_skops(path: Path, trusted_types: Collection[str]) -> Any:
    try:
        import skops.io
    except ImportError:
        raise InputError(f"Reading {path} needs skops: {INSTALL}") from None
    if untrusted := [name for name in skops.io.get_untrusted_types(file=path) if name not in trusted_types]:
        raise InputError(
            f"{path} holds types that skops does not trust: {', '.join(untrusted)}. Loading them may run code. "
            "Name each one that you trust with --trust-type."
        )
    return skops.io.load(path, trusted=list(trusted_types))


def _from_pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)
