"""The paper's claims, each judged from a run's results."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.studies.paper.curves import Curves

_TIE = 0.01  # accuracies this close count as equal


class Claim(NamedTuple):
    claim: str
    holds: bool | None  # None if the grid is too small to tell
    evidence: str
    in_paper: bool = True


def judge_claims(curves: Curves) -> list[Claim]:
    clean, learner = curves.at("white-box", 0), curves.of(None, "white-box")
    can_rank = len(curves.sizes) > 1

    def by_size(accuracies: np.ndarray) -> str:
        return ", ".join(
            f"{accuracy:.1%} at k = {size}" for size, accuracy in zip(curves.sizes, accuracies, strict=True)
        )

    claims = [
        Claim(
            "Sketches are less accurate on clean rows than the uncompressed learner, and the smaller the less.",
            bool((clean < learner[0]).all() and (np.diff(clean) > 0).all()),
            f"Clean accuracy is {by_size(clean)}, and {learner[0]:.1%} uncompressed.",
        )
    ]
    if len(curves.deltas) < 2:
        return claims
    small, middle = curves.nearest(0.05), curves.nearest(0.2)
    white, grey, black = (curves.at(adversary, middle) for adversary in ("white-box", "grey-box", "black-box"))
    grey_last, at_middle = curves.at("grey-box", -1), f"At δ = {curves.deltas[middle]:g}"
    claims += [
        Claim(
            "Against a white-box attacker, a sketch is at least as vulnerable as the uncompressed learner.",
            all((curves.of(size, "white-box") <= learner + _TIE).all() for size in curves.sizes),
            f"At δ = {curves.deltas[small]:g} the sketches keep {by_size(curves.at('white-box', small))}; the "
            f"learner keeps {learner[small]:.1%}.",
        ),
        Claim(
            "Sketching adds robustness against a grey-box attacker, who lacks only the hashes.",
            bool((grey > np.maximum(white, learner[middle]) + _TIE).all()),
            f"{at_middle} the sketches keep {by_size(grey)}; the learner, which has no secret, keeps "
            f"{learner[middle]:.1%}.",
        ),
        Claim(
            "Under grey-box attack the largest sketch is the least robust as δ grows.",
            bool(grey_last[-1] < grey_last[:-1].min()) if can_rank else None,
            f"At δ = {curves.deltas[-1]:g} the sketches keep {by_size(grey_last)}.",
        ),
        Claim(
            "Against a black-box attacker, sketches are more robust than the uncompressed learner.",
            bool((black > learner[middle] + _TIE).all()),
            f"{at_middle} the sketches keep {by_size(black)}; the learner keeps {learner[middle]:.1%}.",
        ),
        Claim(
            "Under black-box attack, more compression gives more robustness.",
            bool((np.diff(black) < _TIE).all() and black[0] > black[-1]) if can_rank else None,
            f"{at_middle} the sketches keep {by_size(black)}.",
        ),
    ]
    stronger = {
        "class-means": ("knows only the class means", black, "black-box"),
        "grey-box-ensemble": ("averages many surrogate sketches", grey, "grey-box"),
        "label-query": ("can ask the model for labels", black, "black-box"),
    }
    for adversary, (who, baseline, name) in stronger.items():
        if adversary == "grey-box-ensemble" or curves.has(adversary):
            left = curves.at(adversary, middle)
            survives = np.maximum(left - white, 0).sum() / max((baseline - white).sum(), 1e-9)
            evidence = (
                f"{at_middle} the sketches keep {by_size(left)}: {survives:.0%} of the robustness that they show "
                f"against {name}."
            )
            claims.append(
                Claim(
                    f"That robustness survives an attacker who {who}.", bool(survives >= 0.9), evidence, in_paper=False
                )
            )
    return claims
