"""A JSON array of objects, given to the reader of JSON Lines an object at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from ironsketch.readers.formats.source import BLOCK_BYTES, LINE_TOO_LONG, MAX_LINE_BYTES, Source

_PUNCTUATION = re.compile(r"\s*([\[,\]])\s*")


def as_json_lines(source: Source) -> None:
    """Any other JSON is left as it is."""
    source.as_text()
    if re.match(rb"\s*\[", source.head):
        source.translate(partial(_lines, source), "item")


def _lines(source: Source, stream: BinaryIO) -> Iterator[bytes]:
    decode, skip_value = codecs.getincrementaldecoder("utf-8")().decode, json.JSONDecoder().raw_decode
    text, count, cause = "", 0, None
    while block := stream.read(BLOCK_BYTES):
        text, at, items, cause = text + decode(block), 0, [], None
        found, text = _objects(text, b"," if count else b"[")
        count += len(found)
        yield b"\n".join([*found, b""])
        while (mark := _PUNCTUATION.match(text, at)) and mark[1] == ("," if count else "["):
            try:
                at = skip_value(text, mark.end())[1]
            except (ValueError, RecursionError) as error:  # perhaps only cut off by the end of the block
                cause = getattr(error, "msg", error)
                break
            items.append(text[mark.end() : at].replace("\n", " ").replace("\r", " ") + "\n")
            count += 1
        yield "".join(items).encode()
        if len(text := text[at:]) > MAX_LINE_BYTES:
            raise source.error(f"the JSON is not valid ({cause}), or {LINE_TOO_LONG}", count + 1)
    if "".join(text.split()) != ("]" if count else "[]"):
        raise source.error(f"the JSON is not valid ({cause or 'expected a comma, or one closing bracket'})", count + 1)


def _objects(text: str, first_mark: bytes) -> tuple[list[bytes], str]:
    """The whole objects that the text starts with, each on one line, and the rest. Their reader checks them."""
    content = written = text.encode()
    plain = content.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in content else content
    codes = np.frombuffer(plain, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    if b"\n" in content or b"\r" in content:
        if (np.searchsorted(quotes, np.flatnonzero(codes < ord(" "))) % 2).any():  # a line ends within a string
            return [], text
        content = content.replace(b"\n", b" ").replace(b"\r", b" ")
    braces = np.flatnonzero((codes == ord("{")) | (codes == ord("}")))
    braces = braces[np.searchsorted(quotes, braces) % 2 == 0]
    opens = codes[braces] == ord("{")
    depths = np.cumsum(np.where(opens, 1, -1))
    edges = [0, *(braces + ~opens)[depths == opens].tolist()]
    parts = [content[start:end] for start, end in pairwise(edges[: len(edges) - 1 + len(edges) % 2])]
    if not parts or depths.min() < 0 or parts[0].strip() != first_mark or set(map(bytes.strip, parts[2::2])) - {b","}:
        return [], text
    return parts[1::2], written[edges[len(parts)] :].decode()
