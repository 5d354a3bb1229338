"""A linear model or scorecard as one C99 header.

`NAME_LABELS` initialises an array of the labels. In a name, a run of punctuation becomes `_`, a non-ASCII letter
becomes its code point (`u00e9`), and a name that is taken gets its position added.

`NAME_score` takes the same input and returns Python's score as a `double`: the one score of two classes, or else the
predicted class's. `NAME_scores(input, scores)` fills in all `NAME_OUTPUTS` of them. A program that calls neither links
no code for them. Where the arithmetic is int32 or int64, `NAME_add_up(input, sums)` gives the scores as integers, each
within `NAME_OUTPUTS` of `score / NAME_UNIT`.

- Categories are trimmed, case-folded and hashed as in Python, so unseen ones behave alike. A byte that is not valid
  UTF-8 reads as U+FFFD, which splits words.
- Integer input has no missing value; the header lists what Python would fill in.
- A tie goes to the earlier class. The result is -1 if a score is infinite or NaN, for an enum value that is no
  category's, and for a text of 2 GB or more when word counts are summed in integers.
- Headers of different names can share a program.

The arithmetic is, by model and input:

- scorecard: int32; exact. A `double` is first rounded to a `float`, as in Python, so `--input float` loses nothing.
- compact, on floats: fixed point of 320 bits or more, in integers; exact.
- compact, on integers or strings: int32, or int64 if the worst possible input needs it; exact.
- all others: float64 sums of Python's own weights. They need a 64-bit `double`, and no `-ffast-math`.

Zero weights are left out, unless listing every column is smaller. The tables of a compact model or scorecard fit within
`nbytes_`, give or take padding. A header that reads strings adds the tokenizer's Unicode table, of which a compact
model keeps only the part for the characters that it was trained on. The code may hold a few literals besides, such as
an intercept too wide for 32 bits.

To count each word once, a compact model keeps one bit of stack for each stored word. A sketch, or an exact model of
over 16,384 words, keeps a set of `NAME_SET_SLOTS` 8-byte slots on the stack: 256, or 4,096 on 64-bit machines. Define
it as another power of two to change that. A text with more distinct words than three quarters of the slots is read
several times, about once for each half a set of them, so the time for such texts grows with length times vocabulary.
"""

from __future__ import annotations

import functools
import hashlib
from typing import Any, NamedTuple

import jinja2
import numpy as np

from ironsketch import __version__
from ironsketch.errors import UnsupportedError
from ironsketch.exporting import c_syntax
from ironsketch.exporting.codes import Codes
from ironsketch.exporting.convention import Convention
from ironsketch.exporting.integers import LONGEST_COUNTED_TEXT, fixed_point_limbs, plan_integers
from ironsketch.exporting.members import model_members, struct_bytes, struct_order, tokenizer_members
from ironsketch.exporting.summary import Exported
from ironsketch.exporting.tables import fills_of, tables_of
from ironsketch.exporting.tokenizer import MOST_PARTS
from ironsketch.features import categories, ngrams, repertoire, words
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.folding import MOST_MARKS
from ironsketch.features.readings import Category, Characters, Text, TrimmedCategory
from ironsketch.features.unicode import FOLD_APPEARANCE
from ironsketch.model.model import Model
from ironsketch.threats.catalogue import threat_from_dict
from ironsketch.threats.norms.threat import Linf

_MOST_BITMAP_KEYS = 2**14  # past this, a bitmap takes more stack than a set of the text's words
_MIRRORED = (Category, TrimmedCategory, Text, Characters)  # the readings that the templates repeat in C


class Column(NamedTuple):
    identifier: str
    position: int  # among the numbers, or among the strings
    kind: str  # number, date, category or text
    name: str


class StringColumn(NamedTuple):
    is_text: bool
    basis: int
    kept_apart: tuple[str, ...]


def c_header(model: Model, convention: Convention, codes: Codes | None, stem: str) -> tuple[str, Exported]:
    features, name = model.features, c_syntax.prefix_for(stem)
    for column in () if codes else features.strings:
        if type(features.readings[column]) not in _MIRRORED:
            raise UnsupportedError(f"The header cannot read the column {column!r} as Python does.")
    tables = tables_of(model.predictor, bool(features.strings), convention.count)
    tables = tables.with_codes(convention.count, codes.ids) if codes else tables
    in_integers = tables.whole and (convention.whole or not convention.count or tables.steps is not None)
    limbs = fixed_point_limbs(tables) if tables.whole and not in_integers and convention.dtype == np.float32 else 0
    integers = plan_integers(tables, features, convention) if in_integers else None
    fills = fills_of(features)
    tokenizer = [] if codes else tokenizer_members(features)
    tokenizer_bytes = sum(member.values.nbytes for member in tokenizer)
    members = struct_order(model_members(tables, convention, integers, fills) + tokenizer)
    columns = _columns(features)
    strings = [] if codes else columns["strings"]
    is_one_text = not convention.count and [column.is_text for column in strings] == [True]
    parameters = "const char *utf8, size_t length" if is_one_text else f"const {name}_input_t *x"
    summary = Exported(
        call=f"int {name}_predict({parameters})",
        input="UTF-8 text" if is_one_text else convention.describe_row(len(features.strings), coded=bool(codes)),
        arithmetic=f"int{integers.bits}" if integers else "exact fixed point" if limbs else "float64",
        table_bytes=struct_bytes(members) - tokenizer_bytes,
        tokenizer_bytes=tokenizer_bytes,
        categories=codes.by_column if codes else {},
    )
    values = {
        **columns,
        **_threat(model, convention),
        "name": name,
        "model": model,
        "features": features,
        "summary": summary,
        "convention": convention,
        "tables": tables,
        "weights": tables.weights,
        "sketch": tables.sketch,
        "integers": integers,
        "limbs": limbs,
        "in_doubles": not integers and not limbs,
        "codes": codes,
        "strings": strings,
        "parameters": parameters,
        "arguments": "utf8, length" if is_one_text else "x",
        "fills": fills,
        "members": members,
        "stored": [member.name for member in members],
        "is_one_text": is_one_text,
        "number_slots": int(np.count_nonzero(tables.weights.keys < convention.count)),
        "uses_bitmap": tables.sketch is None and (tables.whole or len(tables.weights) <= _MOST_BITMAP_KEYS),
    }
    body = _templates().get_template("body.h.j2").render(values)
    # With the digest in the guard, two models of one name clash loudly; a plain guard would hide the second.
    digest = hashlib.sha256(body.encode()).hexdigest()[:8]
    return _templates().get_template("header.h.j2").render(values, body=body, digest=digest), summary


def _columns(features: Featurizer) -> dict[str, Any]:
    positions = {column: at for kind in (features.numbers, features.strings) for at, column in enumerate(kind)}
    kinds = features.types | dict.fromkeys(features.categories, "category") | dict.fromkeys(features.texts, "text")
    identifiers = c_syntax.distinct_names(features.types)
    is_known = repertoire.known_points(features.repertoire)
    return {
        "is_table": bool(features.types),
        "folds_appearance": features.folding == FOLD_APPEARANCE,
        "knows_hangul": not features.repertoire or is_known[repertoire.JAMO],
        "has_unknown_letter": is_known[repertoire.UNKNOWN_LETTER],
        "reserved_ids": max((int(features.readings[column].space.reserved) for column in features.strings), default=0),
        "reads_words": features.reads_words,
        "character_readings": [features.text(column) for column in features.characters],
        "columns": [
            Column(identifier, positions[column], kinds[column], column)
            for identifier, column in zip(identifiers, features.types, strict=True)
        ],
        "strings": [
            StringColumn(column in features.texts, int(reading.space.basis), reading.kept_apart)
            for column in features.strings
            for reading in [features.readings[column]]
        ],
    }


def _threat(model: Model, convention: Convention) -> dict[str, Any]:
    stored = model.settings.get("threat")
    threat = threat_from_dict(stored) if stored else None
    steps = convention.steps_within(threat.eps) if isinstance(threat, Linf) and convention.whole else None
    return {"threat": threat, "threat_steps": steps}


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ironsketch.exporting"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {
        "c_string": c_syntax.string_literal,
        "c_number": c_syntax.number_literal,
        "c_type": c_syntax.type_name,
        "c_names": c_syntax.distinct_names,
        "c_initializer": c_syntax.initializer,
        "c_u64": lambda number: f"UINT64_C({int(number):#x})",
    }
    templates.globals |= {
        "version": __version__,
        "categories": categories,
        "fnv_prime": words.FNV_PRIME,
        "longest_ngram": ngrams.LONGEST,
        "repertoire": repertoire,
        "most_parts": MOST_PARTS,
        "most_marks": MOST_MARKS,
        "spread": words.SPREAD,
        "longest_counted_text": LONGEST_COUNTED_TEXT,
    }
    return templates
