"""A JSON array of objects, given to the reader of JSON Lines an object at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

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
