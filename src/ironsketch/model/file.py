"""The model file: safetensors, with the structure and a checksum of the whole file in its metadata."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ironsketch.atomic import MODEL, write_atomically
from ironsketch.errors import InputError
from ironsketch.features.index import KeyIndex, build_index
from ironsketch.model.model import Model
from ironsketch.model.privacy import as_saved
from ironsketch.model.records import RECORD_KEYS, build_record, fields_by_key
from ironsketch.model.weights import key_bytes

FORMAT_VERSION = 2
_BLANK = b"0" * 64
_CHECKSUM = re.compile(rb'"ironsketch":\s*"\{\\"sha256\\": \\"([0-9a-f]{64})')
_LONGEST_HEADER = 100_000_000  # safetensors' own limit


def save_model(model: Model, path: str | Path, *, names: bool = True) -> None:
    write_atomically(path, model_bytes(model, names=names), MODEL)


def model_bytes(model: Model, *, names: bool = True) -> bytes:
    model.check_consistent()
    model = as_saved(model, names=names)
    arrays: dict[str, np.ndarray] = {}
    packed = json.dumps(_pack(model, arrays), separators=(",", ":"))
    # Every release finds the checksum by this spacing.
    description = f'{{"sha256": "{_BLANK.decode()}", "format": {FORMAT_VERSION}, "model": {packed}}}'
    unsigned = safetensors.numpy.save(arrays, {"ironsketch": description})
    return unsigned.replace(_BLANK, hashlib.sha256(unsigned).hexdigest().encode(), 1)


def load_model(path: str | Path) -> Model:
    header, content = _read_verified(path)
    try:
        description = json.loads(json.loads(header)["__metadata__"]["ironsketch"])
        if description["format"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"it has format {description['format']}, which needs a newer ironsketch")
        model = _unpack(description["model"], safetensors.numpy.load(content))
        model.check_consistent()
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} holds no usable model: {error}") from None
    return model


def is_model_file(path: Path) -> bool:
    """Whether a file starts as ours do: with the length of a JSON header, and its first brace."""
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def _read_verified(path: str | Path) -> tuple[bytes, bytes]:
    """The JSON header and the whole file. The header's members may come in any order."""
    with Path(path).open("rb") as file:
        length = file.read(8)
        header = file.read(min(int.from_bytes(length, "little"), _LONGEST_HEADER))
        if not (signed := _CHECKSUM.search(header)):
            raise InputError(f"{path} is not an ironsketch model file, or its start is damaged.")
        tensors = file.read()
    digest = hashlib.sha256(length + header.replace(signed[1], _BLANK, 1))
    digest.update(tensors)
    if digest.hexdigest().encode() != signed[1]:
        raise InputError(f"{path} is damaged or cut short: its checksum does not match.")
    return header, b"".join((length, header, tensors))


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for a value. Anything but a scalar or a list becomes an object with one key, which says what it is."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, KeyIndex):  # its chains are rebuilt on loading, so a file cannot make them loop
        return {"index": _pack(value.ids[1:], arrays)}
    if type(value) in RECORD_KEYS:
        fields = fields_by_key(value).items()
        return {RECORD_KEYS[type(value)]: {key: _pack(item, arrays) for key, item in fields}}
    if isinstance(value, np.ndarray) and value.dtype == np.uint64 and value.ndim == 1:
        octets = value.astype("<u8").view(np.uint8).reshape(-1, 8)
        return {"ids": _pack(octets[:, : key_bytes(int(value.max(initial=0)))], arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")  # safetensors writes other layouts wrongly, in silence
        return {"array": name}
    if isinstance(value, np.ndarray):
        return {"values": ["U" if value.dtype.kind == "U" else "O", _pack(value.tolist(), arrays)]}
    if isinstance(value, dict):
        return {"dict": [[key, _pack(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_pack(item, arrays) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return float(value) if isinstance(value, np.floating) else value.item()
    raise InputError(f"A model file holds numbers and strings, so {value!r} cannot be saved.")


def _unpack(packed: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(packed, list):
        return [_unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((kind, content),) = packed.items()
    match kind:
        case "array":
            return np.require(arrays[content], requirements=["C", "W"])
        case "ids":
            octets = _unpack(content, arrays)
            return np.pad(octets, ((0, 0), (0, 8 - octets.shape[1]))).view("<u8")[:, 0].astype(np.uint64)
        case "index":
            ids = _unpack(content, arrays)
            return build_index(ids[ids != np.iinfo(ids.dtype).max], len(ids), ids.dtype)
        case "values":
            return np.array(content[1], "U" if content[0] == "U" else object)
        case "dict":
            return {key: _unpack(item, arrays) for key, item in content}
        case "tuple":
            return tuple(_unpack(content, arrays))
    return build_record(kind, {key: _unpack(item, arrays) for key, item in content.items()})
