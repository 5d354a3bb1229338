"""What `train` and `inspect` say about a model."""

from typing import TYPE_CHECKING, Any

from ironsketch.cli.output import table

if TYPE_CHECKING:
    from ironsketch.model.model import Model

_LISTED = 12


def describe(model: "Model") -> dict[str, Any]:
    from ironsketch.features.featurizer import Tabular
    from ironsketch.learn.learner import Learner

    features, training, predictor = model.features, model.training, model.predictor
    facts: dict[str, Any] = {"model": model.kind, "classes": list(model.labels.spellings)}
    if isinstance(features, Tabular):
        facts |= {"numbers": features.numbers, "categories": features.categories, "text": list(features.texts)}
    else:
        facts["features"] = features.width or "open-ended ids"
    if isinstance(predictor, Learner) and model.kind != "linear" and predictor.sketch is not None:
        facts |= {"size": predictor.sketch.table.shape[1], "depth": model.settings["depth"]}
    if model.kind in ("awm", "compact"):
        facts["exact_weights"] = len(predictor.own_ids)  # type: ignore[union-attr]
    if model.settings.get("threat"):
        from ironsketch.threats.catalogue import threat_from_dict

        facts["hardened_against"] = threat_from_dict(model.settings["threat"]).describe()  # type: ignore[union-attr]
    facts |= {"nbytes": model.nbytes, "names_nbytes": model.names.nbytes, "rows": training.get("rows")}
    if training.get("rows_in_data", facts["rows"]) != facts["rows"]:
        facts["sampled_from"] = training["rows_in_data"]
    if "mistakes" in training:
        facts |= {"epochs": training.get("epochs"), "progressive_error": training["mistakes"] / training["rows"]}
    return facts | {"seed": model.settings["random_state"]}


def facts_table(facts: dict[str, Any]) -> str:
    stated = {name: value for name, value in facts.items() if value or name in ("seed", "progressive_error")}
    return table([(name.replace("_", " "), _shown(name, value)) for name, value in stated.items()])


def _shown(name: str, value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value[:_LISTED]) + (f", ... ({len(value):,} in all)" if len(value) > _LISTED else "")
    if isinstance(value, float):
        return f"{value:.2%}"
    return f"{value:,}" if isinstance(value, int) and name != "seed" else str(value)
