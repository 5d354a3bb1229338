"""ironsketch inspect"""

from ironsketch.cli.facts import facts_table
from ironsketch.cli.options import Json, ModelPath
from ironsketch.cli.output import show, table

_BY_EFFECT = "A feature's effect is how far it typically moves the score over the training rows, whatever its units."
_BY_WEIGHT = "This file does not say how much each feature varies, so they go by weight, which depends on their units."


def inspect(model: ModelPath, /, *, top: int = 20, json: Json = False) -> None:
    """Show what a model is, and the features that move its score most.

    Args:
        top: How many features to list.
    """
    from ironsketch.kinds.facts import describe
    from ironsketch.model.file import load_model

    loaded = load_model(model)
    facts, features = describe(loaded), loaded.score.ranked_features(top)
    rows = [("feature", "weight", "effect", "favours")]
    rows += [
        (name, f"{weight:+.4g}", "unknown" if effect is None else f"{effect:.3g}", favours)
        for name, weight, effect, favours in features
    ]
    note = _BY_WEIGHT if features and features[0].effect is None else _BY_EFFECT
    listed = [feature._asdict() for feature in features]
    show(facts | {"top_features": listed}, json, facts_table(facts), *((table(rows), note) if features else ()))
