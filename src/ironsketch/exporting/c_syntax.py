"""Writing values as C. Users' text passes through here, and comes out as nothing but a literal or a name."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable

import numpy as np

# No quote, backslash, question mark (trigraphs) or asterisk (comments), so a literal is safe inside a comment too.
_PLAIN_BYTES = frozenset((string.ascii_letters + string.digits + " !#%&'()+,-./:;<=>[]^_{|}~").encode())
_LONGEST_NAME = 40
_LINE_WIDTH = 108


def string_literal(text: str) -> str:
    encoded = text.encode(errors="surrogatepass")
    return '"' + "".join(chr(byte) if byte in _PLAIN_BYTES else f"\\{byte:03o}" for byte in encoded) + '"'


def prefix_for(stem: str) -> str:
    """What every name in the header starts with."""
    if re.fullmatch(r"[A-Za-z]\w*", stem, re.ASCII):
        return stem
    name = _name_part(stem)
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def distinct_names(texts: Iterable[str], longest: int = _LONGEST_NAME) -> list[str]:
    """The end of an identifier for each text. A name that is taken gets the text's position added."""
    names: dict[str, None] = {}
    for position, text in enumerate(texts):
        name = _name_part(re.sub(r"^-(?=\d)", "minus_", text))[:longest] or str(position)
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


def type_name(dtype: np.dtype) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.name, f"{dtype.name}_t")


def number_literal(number: float | np.floating) -> str:
    """The shortest decimal that reads back as the same number, of the same type."""
    # Not str(): NumPy's print options can make that drop digits.
    if isinstance(number, np.float32):
        return f"{float(np.format_float_scientific(number))}f"
    return repr(np.asarray(number).item())


def initializer(values: np.ndarray) -> str:
    """An array's numbers in row order, as lines."""
    literals = [number_literal(value) + "," for value in values.ravel()]
    per_line = _LINE_WIDTH // (max(map(len, literals)) + 1)
    return "\n".join(" ".join(literals[at : at + per_line]) for at in range(0, len(literals), per_line))


def _name_part(text: str) -> str:
    spelled = "".join(f"u{ord(letter):04x}" if letter.isalnum() and not letter.isascii() else letter for letter in text)
    return re.sub(r"[^A-Za-z0-9]+", "_", spelled).strip("_")
