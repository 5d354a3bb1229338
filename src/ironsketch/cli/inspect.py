"""ironsketch inspect"""

from ironsketch.cli.facts import describe, facts_table
from ironsketch.cli.options import Json, ModelPath
from ironsketch.cli.output import show, table


def inspect(model: ModelPath, /, *, top: int = 20, json: Json = False) -> None:
    """Show what a model is, and the features that weigh most.

    Args:
        top: How many features to list.
    """
    from ironsketch.model.file import load_model
    from ironsketch.model.linear import LinearScore

    loaded = load_model(model)
    facts, score, features = describe(loaded), loaded.score, []
    if isinstance(score, LinearScore):
        ids, weights, classes = score.heaviest(top)
        favoured = [loaded.labels.spellings[code] for code in classes]
        features = list(zip(score.feature_names(ids), weights.tolist(), favoured, strict=True))
    listed = [{"name": name, "weight": weight, "favours": label} for name, weight, label in features]
    rows = [("feature", "weight", "favours"), *((name, f"{weight:+.4g}", label) for name, weight, label in features)]
    show(facts | {"top_features": listed}, json, facts_table(facts), table(rows) if features else "")
