"""Linear classifiers that fit a memory budget, and exact audits of what an attacker can do to them."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use: importing scikit-learn and Numba takes longer than most commands run.
_HOMES = {
    "errors": ("InputError", "UnsupportedError"),
    "estimators.online": ("OnlineLinear", "WMSketch", "AWMSketch"),
    "estimators.compact": ("CompactClassifier",),
    "estimators.kernel": ("SpectralClassifier", "PrototypeClassifier"),
    "estimators.spectral_features": ("SpectralFeatures",),
    "estimators.loading": ("load",),
    "threats.norms": ("Linf", "L2", "L1", "L0"),
    "threats.columns": ("Columns", "Rule"),
    "threats.words": ("Words",),
    "threats.catalogue": ("read_rules",),
    "auditing.certificate": ("certify",),
    "auditing.attacks": ("attack",),
    "auditing.adversaries": ("WhiteBox", "SketchTransfer", "LearnerTransfer", "MeanTransfer"),
    "auditing.label_query": ("LabelQuery",),
    "auditing.ceiling": ("error_floor",),
    "spectral.bounds": ("feature_bounds",),
    "studies.auditing": ("audit",),
    "studies.reproduction": ("reproduce",),
    "estimators.sweeping": ("sweep",),
    "estimators.merging": ("merge",),
    "estimators.distributed": ("fit_distributed",),
    "exporting.files": ("export",),
}
__all__ = ["datasets", *(name for names in _HOMES.values() for name in names)]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("ironsketch.datasets")
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"ironsketch.{home}"), name))
    raise AttributeError(f"module 'ironsketch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
