from . import datasets as datasets
from .auditing.adversaries import (
    Adversary as Adversary,
    LearnerTransfer as LearnerTransfer,
    MeanTransfer as MeanTransfer,
    SketchTransfer as SketchTransfer,
    WhiteBox as WhiteBox,
)
from .auditing.attacks import Attack as Attack, attack as attack
from .auditing.certificate import Certificate as Certificate, certify as certify
from .auditing.error_floor import error_floor as error_floor
from .auditing.label_query import LabelQuery as LabelQuery
from .auditing.score_query import ScoreQuery as ScoreQuery
from .errors import DataWarning as DataWarning, InputError as InputError, UnsupportedError as UnsupportedError
from .estimators.compact import CompactClassifier as CompactClassifier
from .estimators.distributed import fit_distributed as fit_distributed
from .estimators.ensemble import Ensemble as Ensemble
from .estimators.loading import load as load
from .estimators.merging import merge as merge
from .estimators.online import AWMSketch as AWMSketch, OnlineLinear as OnlineLinear, WMSketch as WMSketch
from .estimators.rbf import PrototypeClassifier as PrototypeClassifier, SpectralClassifier as SpectralClassifier
from .estimators.scorecard import Scorecard as Scorecard
from .estimators.spectral_features import SpectralFeatures as SpectralFeatures
from .estimators.sweeping import SweepResult as SweepResult, sweep as sweep
from .evaluation.answers import evaluate as evaluate
from .evaluation.result import Evaluation as Evaluation
from .exporting.files import export as export
from .exporting.summary import Exported as Exported
from .spectral.bounds import FeatureBounds as FeatureBounds, feature_bounds as feature_bounds
from .spectral.floor import ErrorFloor as ErrorFloor
from .studies.audit.result import Audit as Audit, audit as audit
from .studies.paper.reproduction import Reproduction as Reproduction, reproduce as reproduce
from .threats.columns.threat import Columns as Columns, Rule as Rule
from .threats.norms.threat import L0 as L0, L1 as L1, L2 as L2, Linf as Linf
from .threats.parsing import read_rules as read_rules
from .threats.poison.threat import Poison as Poison
from .threats.text.typos import Typos as Typos
from .threats.text.words import Words as Words
from .threats.threat import Threat as Threat

__version__: str
