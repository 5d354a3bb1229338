"""The few features, out of a whole vocabulary, that an attacker needs to consider adding.

Feature i dominates j if adding it lowers the dot product at least as much, and changes the text's norm at least as
usefully. An attacker who adds n words never needs a feature with n dominators outside the text.
"""

from typing import NamedTuple

import numpy as np

from ironsketch.jit import kernel


class Shortlists(NamedTuple):
    """Four lists, each by rising number of dominators.

    They are of words and of n-grams for an attacker who wants a small norm, and then for one who wants a large one.
    """

    starts: np.ndarray
    features: np.ndarray
    weights: np.ndarray
    dominators: np.ndarray


class Pool(NamedTuple):
    """The features to choose from."""

    features: np.ndarray
    idf: np.ndarray
    ranks: np.ndarray  # among the distinct idfs
    groups: np.ndarray


def pool_of(features: np.ndarray, idf: np.ndarray, groups: np.ndarray) -> Pool:
    return Pool(features, idf[features], np.unique(idf[features], return_inverse=True)[1], groups[features])


def shortlists(pool: Pool, weights: np.ndarray, depth: int, *, signed: bool) -> Shortlists:
    """For texts whose features and added words number `depth` at most. `weights` are those of the pool."""
    effects = (-np.abs(weights) if signed else weights) * pool.idf
    order, lists, counts = np.argsort(effects), [], []
    for ranks in (pool.ranks, pool.ranks.max(initial=0) - pool.ranks):
        for group in (0, 1):
            members = order[pool.groups[order] == group]
            dominators = _count_dominators(ranks[members], depth)
            kept = np.flatnonzero(dominators < depth)
            kept = kept[np.argsort(dominators[kept])]
            lists.append(members[kept])
            counts.append(dominators[kept])
    chosen = np.concatenate(lists)
    return Shortlists(np.cumsum([0, *map(len, lists)]), pool.features[chosen], weights[chosen], np.concatenate(counts))


@kernel(allocates=True)
def _count_dominators(ranks: np.ndarray, depth: int) -> np.ndarray:
    """How many earlier entries have no higher rank, by a Fenwick tree. Counts of `depth` or more may be too low."""
    highest = 0
    for rank in ranks:
        highest = max(highest, rank)
    tree, counts = np.zeros(highest + 2, np.int64), np.zeros(len(ranks), np.int64)
    for entry in range(len(ranks)):
        node = ranks[entry] + 1
        while node:
            counts[entry] += tree[node]
            node &= node - 1
        node = ranks[entry] + 1
        while counts[entry] < depth and node < len(tree):
            tree[node] += 1
            node += node & -node
    return counts
