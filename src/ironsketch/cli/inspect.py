"""ironsketch inspect"""

from typing import Any

from ironsketch.cli.facts import facts_table
from ironsketch.cli.options import Json, ModelPath, Toward
from ironsketch.cli.output import printable, show, table

_BY_EFFECT = "A feature's effect is how far it typically moves the score over the training rows, whatever its units."
_BY_WEIGHT = "This file does not say how much each feature varies, so they go by weight, which depends on their units."


def inspect(model: ModelPath, /, *, top: int = 20, positive: Toward = None, json: Json = False) -> None:
    """Show what a model is, and the features that move its score most, or a scorecard's points.

    Args:
        top: How many features, or columns of a scorecard, to list.
    """
    from ironsketch.kinds.facts import describe
    from ironsketch.model.file import load_model
    from ironsketch.model.points_table import points_of
    from ironsketch.model.positive import favoured, positive_class, sign_toward

    loaded = load_model(model)
    facts, code = describe(loaded), positive_class(loaded, positive)
    toward, sign = favoured(loaded.labels, code), sign_toward(loaded.labels, code)
    if points := points_of(loaded, code):
        paragraphs = _points_table(points, facts["classes"], toward, top)
        show(facts | {"toward": toward, "points": points}, json, facts_table(facts), *paragraphs)
        return
    features = [each._replace(weight=sign * each.weight) for each in loaded.score.ranked_features(top)]
    rows = [("feature", "weight" if toward is None else f"weight toward {toward}", "effect", "favours")]
    rows += [
        (name, f"{weight:+.4g}", "unknown" if effect is None else f"{effect:.3g}", favours)
        for name, weight, effect, favours in features
    ]
    note = _BY_WEIGHT if features and features[0].effect is None else _BY_EFFECT
    listed = [feature._asdict() for feature in features]
    paragraphs = [table(rows), note] if features else []
    show(facts | {"toward": toward, "top_features": listed}, json, facts_table(facts), *paragraphs)


def _points_table(points: dict[str, Any], classes: list[str], toward: str | None, top: int) -> list[str]:
    columns, left_out = points["columns"][: max(top, 0)], points["columns"][max(top, 0) :]
    rows = [["column", "cell", *(classes if toward is None else [f"points toward {toward}"]), "rows"]]
    rows.append(["(every row)", "", *(f"{base:+g}" for base in points["base"]), ""])
    for column in columns:
        for at, line in enumerate(column["lines"]):
            share = "" if line["share"] is None else f"{line['share']:.1%}"
            rows.append([column["name"] * (at == 0), line["cell"], *(f"{each:+}" for each in line["points"]), share])
    for place in range(2, len(rows[0])):
        width = max(len(row[place]) for row in rows)
        for row in rows:
            row[place] = row[place].rjust(width)
    rule = "The class with the most wins." if toward is None else f"A total above 0 means {printable(toward)}."
    note = f"Add up one line of each column. {rule} A point is {points['unit']:.4g} of the score."
    more = f"{len(left_out):,} more columns have points; --top {len(points['columns'])} lists them all."
    return [table(rows), note, more if left_out else ""]
