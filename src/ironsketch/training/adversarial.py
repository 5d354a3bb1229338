"""Robust training: the loop sees each row as the attacker would leave it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.labels import Labels
from ironsketch.jit import compiled_methods, inline
from ironsketch.readers.rows import Rows
from ironsketch.sgd.scaling import Scaler
from ironsketch.sgd.workspace import Workspace
from ironsketch.threats.cells import DOWN, UP
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.moves import (
    L0,
    L1,
    LINF,
    WORDS,
    Items,
    build_heap,
    empty_items,
    fill_worst_amounts,
    pop_largest,
)
from ironsketch.threats.threat import Limits, Threat


@compiled_methods
class AdversarialStep(NamedTuple):
    """Works on a store whose predicting weights are all exact. The last entry of `limits` serves all later ids."""

    limits: Limits
    factors: np.ndarray  # from the input's units, in which limits and budgets hold, to the scaled rows
    offsets: np.ndarray  # taken off before the factors; the limits' ends and blanks are shifted likewise
    unlimited: np.ndarray  # by way and feature, whether it moves without limit; empty if none does
    attacking: np.ndarray  # by class
    rows_per_call: int
    values: np.ndarray  # scratch, by slot: the row
    margins: np.ndarray  # scratch, by slot: the weight for the row's class over one rival
    moves: np.ndarray  # scratch, by output and slot: the worst change against each rival
    items: Items

    def worsen(self, store: Any, rows: Rows, row: int, code: int, scale: float, work: Workspace) -> None:
        """Change the scores to their worst case against each rival."""
        if not self.attacking[code]:
            return
        for slot in range(len(self.values)):
            self.values[slot] = 0
        start, count = rows.span(row)
        for at in range(count):
            self.values[store.slot_of(rows.id_at(start, at))] += rows.value_at(start, at)
        outputs = len(work.scores)
        for rival in range(outputs):
            if outputs == 1 or rival != code:
                loss = self.find_moves(store, code, rival) * scale
                work.scores[rival] += -loss if outputs == 1 and code else loss

    def correct(self, store: Any, code: int, gain: float, work: Workspace) -> None:
        """Add the attacker's part of the gradient. It stops at zero, which is what makes robust weights sparse."""
        if self.attacking[code]:
            self.add_moves(store, code, gain, work)
        if self.unlimited.shape[1]:
            self.keep_monotone(store)

    def add_moves(self, store: Any, code: int, gain: float, work: Workspace) -> None:
        outputs = len(work.steps)
        for rival in range(outputs):
            step = abs(work.steps[rival]) * gain
            if (outputs > 1 and rival == code) or step == 0:
                continue
            if self.limits.norm == LINF:  # the clean step may just have given a weight its sign
                self.find_moves(store, code, rival)
            against, moves = store.weights[rival], self.moves[rival]
            if outputs == 1:
                for slot in range(len(moves)):
                    old = against[slot]
                    new = old + (step if code else -step) * moves[slot]
                    against[slot] = new if new * old > 0 else 0.0
                continue
            own = store.weights[code]
            for slot in range(len(moves)):
                half_margin, change = (own[slot] - against[slot]) / 2, step * moves[slot]
                change = -half_margin if (change * half_margin <= 0) & (abs(change) > abs(half_margin)) else change
                own[slot] += change
                against[slot] -= change
        store.note_outside_change()

    def keep_monotone(self, store: Any) -> None:
        """A move without limit must never help an attacker, so its class gets the weight that gains most by it."""
        last = np.uint64(self.unlimited.shape[1] - 1)
        for slot in range(np.uint64(len(self.values))):
            for way in range(2):
                if self.unlimited[way, min(store.id_in(slot), last)]:
                    _favour_attackers(store.weights, slot, self.attacking, 1.0 if way == UP else -1.0)
        store.note_outside_change()

    def find_moves(self, store: Any, code: int, rival: int) -> float:
        """Fill in the worst moves against one rival, and return the margin that they take."""
        limits, items, margins, moves = self.limits, self.items, self.margins, self.moves[rival]
        slots, last = len(margins), np.uint64(len(limits.lower) - 1)
        own, against = store.weights[code if len(store.weights) > 1 else 0], store.weights[rival]
        keep, drop = (1.0, 1.0) if len(store.weights) > 1 else (1.0, 0.0) if code else (0.0, 1.0)
        for slot in range(np.uint64(slots)):
            margins[slot] = keep * own[slot] - drop * against[slot]
            moves[slot] = 0
        # Words has two budgets: additions spend theirs as L1 does, and removals as L0.
        for removing in range(2 if limits.norm == WORDS and limits.removals else 1):
            may_fall, may_rise = limits.norm != WORDS or removing == 1, removing == 0
            for slot in range(np.uint64(slots)):
                rule, margin, value = min(store.id_in(slot), last), margins[slot], self.values[slot]
                factor = self.factors[rule]
                value = value / factor if factor != 1 else value
                fall = _least(limits.down[rule], value - limits.lower[rule]) if may_fall else 0.0
                rise = _least(limits.up[rule], limits.upper[rule] - value) if may_rise else 0.0
                room = fall if margin > 0 else rise
                if len(limits.blanks):
                    room = self.column_room(rule, DOWN if margin > 0 else UP, value, room)
                items.gains[slot], items.rooms[slot] = abs(margin) * factor, room if room > 0 else 0.0
            norm = limits.norm if limits.norm != WORDS else L0 if removing else L1
            fill_worst_amounts(norm, limits.removals if removing else limits.budget, 0.0, items, slots)
            for slot in range(np.uint64(slots)):
                amount = items.amounts[slot] * self.factors[min(store.id_in(slot), last)]
                moves[slot] += -amount if margins[slot] > 0 else amount
        for group in range(len(limits.has_unlisted_target)):
            self.swap_category(store, group, moves)
        if limits.at_most:
            self.keep_largest(store, moves)
        loss = 0.0
        for slot in range(np.uint64(slots)):
            loss -= margins[slot] * moves[slot]
        return loss

    def column_room(self, rule: Any, way: int, value: float, room: float) -> float:
        """The room of a column whose rule may have a share, a blank or no limit."""
        limits = self.limits
        if limits.is_share[way, rule]:
            reach = (limits.up[rule] if way == UP else limits.down[rule]) * abs(value + self.offsets[rule])
            room = _least(reach, limits.upper[rule] - value if way == UP else value - limits.lower[rule])
        if room == np.inf:  # `keep_monotone` sees to it
            return 0.0
        to_blank = limits.blanks[rule] - value if way == UP else value - limits.blanks[rule]
        return to_blank if to_blank > room else room

    def group_in(self, store: Any, slot: int) -> int:
        key = store.id_in(slot)
        return self.limits.group[key] if key < np.uint64(len(self.limits.group)) else -1

    def swap_category(self, store: Any, group: int, moves: np.ndarray) -> None:
        limits, current, target = self.limits, -1, -1
        held, worst = 0.0, 0.0 if limits.has_unlisted_target[group] else np.inf
        for slot in range(len(moves)):
            if self.group_in(store, slot) == group:
                rule = store.id_in(slot)
                worth = self.margins[slot] * self.factors[rule]
                if self.values[slot] / self.factors[rule] + self.offsets[rule] > 0.5:
                    current, held = slot, worth
                if limits.is_target[rule] and worth < worst:
                    target, worst = slot, worth
        if worst < held and current >= 0:
            moves[current] = -self.factors[store.id_in(current)]
        if worst < held and target >= 0:
            moves[target] = self.factors[store.id_in(target)]

    def keep_largest(self, store: Any, moves: np.ndarray) -> None:
        """Undo the moves of all but the columns that take most margin. Groups are numbered after the slots."""
        losses, slots = self.items.keys, len(moves)
        for column in range(len(losses)):
            losses[column] = 0.0
        for slot in range(slots):
            group = self.group_in(store, slot)
            losses[slot if group < 0 else slots + group] -= self.margins[slot] * moves[slot]
        size = build_heap(losses, len(losses), self.items.heap, 0.0)
        for left in range(size, max(size - self.limits.at_most, 0), -1):
            losses[pop_largest(losses, self.items.heap, left)] = -np.inf
        for slot in range(slots):
            group = self.group_in(store, slot)
            if losses[slot if group < 0 else slots + group] != -np.inf:
                moves[slot] = 0.0


@inline()
def _favour_attackers(weights: np.ndarray, slot: int, attacking: np.ndarray, sign: float) -> None:
    """Change one feature's weights a little, so that times `sign` no class has more than any that attacks."""
    if len(weights) == 1:
        if attacking[0 if sign * weights[0, slot] > 0 else 1]:
            weights[0, slot] = 0.0
        return
    total = count = 0.0
    for code in range(len(weights)):
        total, count = total + sign * weights[code, slot] * attacking[code], count + attacking[code]
    own = total / count
    for code in range(len(weights)):
        if not attacking[code] and sign * weights[code, slot] > own:
            total, count = total + sign * weights[code, slot], count + 1
    for code in range(len(weights)):
        if attacking[code] or sign * weights[code, slot] > total / count:
            weights[code, slot] = sign * total / count


@inline()
def _least(one: float, other: float) -> float:
    return one if one < other else other


def build_adversarial_step(
    limits: Limits, attacking: np.ndarray, offsets: np.ndarray, factors: np.ndarray, slots: int
) -> AdversarialStep:
    """An adversarial step for rows that a scaler has shifted by `offsets` and multiplied by `factors`."""
    shifted = limits._replace(lower=limits.lower - offsets, upper=limits.upper - offsets)
    unlimited = np.isinf([limits.down, limits.up]) & np.isinf([limits.lower, limits.upper]) & np.isinf(limits.budget)
    if len(limits.blanks):
        shifted = shifted._replace(blanks=limits.blanks - offsets)
    outputs = 1 if len(attacking) == 2 else len(attacking)
    items = empty_items(slots + len(limits.has_unlisted_target))
    scratch = np.zeros(slots), np.zeros(slots), np.zeros((outputs, slots)), items
    unlimited = unlimited if unlimited.any() else np.zeros((2, 0), bool)
    return AdversarialStep(
        shifted, factors, offsets, unlimited, attacking, max(1, 2**22 // (slots * outputs)), *scratch
    )


def adversarial_step_for(
    threat: Threat, features: Featurizer, labels: Labels, scaler: Scaler, slots: int
) -> AdversarialStep:
    """The adversarial step of an active set, whose slots change hands and so find their limits by id."""
    if isinstance(threat, Columns) and threat.category_rules(features):
        raise UnsupportedError("Online training cannot follow changes of category; train a compact model.")
    count = features.number_count
    if count is None and (isinstance(threat, Columns) or getattr(threat, "mask", None) is not None):
        raise UnsupportedError("On open-ended ids, online training treats all ids alike; train a compact model.")
    ids = np.r_[np.arange(min(count or 0, 2**24)), 2**63 - 1].astype(np.uint64)
    if features.width is not None:
        ids = ids[:-1]
    limits = threat.limits(features, ids, {})
    return build_adversarial_step(limits, threat.attacking(labels), *scaler.of_ids(ids), slots)
