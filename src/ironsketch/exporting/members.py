"""The arrays of a header's one constant struct. Compilers would pad between separate arrays."""

from __future__ import annotations

import numpy as np

from ironsketch.exporting.convention import Convention
from ironsketch.exporting.edges import step_members
from ironsketch.exporting.integers import IntegerPlan
from ironsketch.exporting.tables import Lookup, Tables
from ironsketch.exporting.tokenizer import Member, unicode_members
from ironsketch.features.featurizer import Featurizer


def model_members(tables: Tables, convention: Convention, integers: IntegerPlan | None, fills: Lookup) -> list[Member]:
    members = [
        *_lookup_members("weights", tables.weights, "by slot and output"),
        Member("shifts", tables.shifts, "each slot's weights are times 2 to this power"),
    ]
    if integers is None:
        members.append(Member("intercept", tables.intercept, "by output"))
    elif max(map(abs, integers.intercept)) < 2**31:  # wider ones would outgrow the budget, so they go in the code
        members.append(Member("intercept", np.array(integers.intercept, np.int32), "by output"))
    if tables.sketch:
        members += _lookup_members("cells", tables.sketch.cells, "the sketch, by cell and output")
        members.append(Member("hash_keys", tables.sketch.row_keys, "two for each row of the sketch"))
    if tables.steps and tables.columns:
        members += _lookup_members("edge_counts", tables.columns, "by column")
        members += step_members(tables.steps, convention)
    if fills and not convention.whole:
        members += _lookup_members("fills", fills, "for missing numbers")
    return [member for member in members if member.values.size]


def tokenizer_members(features: Featurizer) -> list[Member]:
    if not features.strings:
        return []
    return list(unicode_members(features.folding, features.repertoire))


def _lookup_members(name: str, lookup: Lookup, comment: str) -> list[Member]:
    keys = f"sorted, {lookup.key_bytes}-byte, lowest byte first"
    return [Member(name, lookup.rows, comment), Member(f"{name}_keys", lookup.packed_keys, keys)]


def struct_order(members: list[Member]) -> list[Member]:
    """Widest first, so that no padding comes between them."""
    return sorted(members, key=lambda member: -member.values.itemsize)


def struct_bytes(members: list[Member]) -> int:
    total = sum(member.values.nbytes for member in members)
    return total + -total % members[0].values.itemsize
