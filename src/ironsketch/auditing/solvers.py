"""The one table that says which scores are certified against which threats, and by what."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ironsketch.errors import UnsupportedError
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.curved import CurvedScore
from ironsketch.model.linear import LinearScore
from ironsketch.model.members import EnsembleScore
from ironsketch.model.opaque import OpaqueScore
from ironsketch.model.rbf import RBFScore
from ironsketch.model.score import Score
from ironsketch.model.voters import VoterScore
from ironsketch.threats.additive.curve_solver import CurveColumnSolver, CurveNormSolver
from ironsketch.threats.additive.solver import AdditiveColumnSolver, AdditiveNormSolver
from ironsketch.threats.columns.solver import ColumnSolver
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.members import MemberSolver
from ironsketch.threats.norms.rbf_solver import RBFSolver
from ironsketch.threats.norms.solver import NormSolver
from ironsketch.threats.norms.threat import L0, L1, L2, Linf
from ironsketch.threats.poison.solver import PoisonSolver, VoterSolver
from ironsketch.threats.poison.threat import Poison
from ironsketch.threats.search.solver import MOVES, OpaqueSolver
from ironsketch.threats.solver import Solver
from ironsketch.threats.text.typo_solver import TypoSolver
from ironsketch.threats.text.typos import Typos
from ironsketch.threats.text.weighted_solver import word_solver
from ironsketch.threats.text.words import Words
from ironsketch.threats.threat import Threat, listed_for

SOLVERS: dict[type[Score], dict[type[Threat], Callable[..., Solver[Any, Any]]]] = {
    LinearScore: {
        **dict.fromkeys((Linf, L2, L1, L0), NormSolver),
        Columns: ColumnSolver,
        Words: word_solver,
        Typos: TypoSolver,
    },
    AdditiveScore: {**dict.fromkeys((Linf, L2, L1, L0), AdditiveNormSolver), Columns: AdditiveColumnSolver},
    CurvedScore: {**dict.fromkeys((Linf, L2, L1, L0), CurveNormSolver), Columns: CurveColumnSolver},
    RBFScore: {L2: RBFSolver, Linf: RBFSolver},
    VoterScore: {Poison: VoterSolver},
    OpaqueScore: dict.fromkeys(MOVES, OpaqueSolver),
}
SOLVERS[EnsembleScore] = {threat: partial(MemberSolver, solver) for threat, solver in SOLVERS[LinearScore].items()}
SOLVERS[EnsembleScore][Poison] = PoisonSolver


def solver_type(score: type[Score], threat: Threat) -> Callable[..., Solver[Any, Any]]:
    """The solver listed for this class of score, or for the nearest one that it extends."""
    by_threat = next((SOLVERS[kind] for kind in score.__mro__ if kind in SOLVERS), {})
    if solver := listed_for(threat, by_threat):
        return solver
    if threat.refusal:
        raise UnsupportedError(threat.refusal)
    if not by_threat:
        raise UnsupportedError("This model cannot be certified: it has a proof for no threat.")
    *others, last = (kind.__name__ for kind in by_threat)
    covered = " and ".join(filter(None, [", ".join(others), last]))
    raise UnsupportedError(
        f"This model cannot be certified under {type(threat).__name__}: it has a proof for {covered} only."
    )
