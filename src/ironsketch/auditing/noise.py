"""When false alarms are too many. Training asks this too, and need not load the solvers."""

_NOISY_RATE = 0.1  # of false alarms


def is_noisy(false_alarms: float, quiet_rows: int, true_alarms: float) -> bool:
    """Whether false alarms are both frequent and more than the true ones."""
    return false_alarms > max(_NOISY_RATE * quiet_rows, true_alarms)
