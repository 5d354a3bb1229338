"""Made-up payments. A language model wrote the profiles, and a payment has the label of its profile."""

import math
import random
from typing import Any, NamedTuple


class _Profile(NamedTuple):
    label: str
    share: float
    amount: float  # medians
    logins: float
    account_days: float
    risk: float  # mean log-odds
    at_night: float
    channels: tuple[float, float, float]


_CHANNELS = ("web", "shop", "phone")
_PROFILES = (
    _Profile("ok", 0.80, 40, 7, 700, -2.6, 0.05, (0.35, 0.55, 0.10)),  # everyday spending
    _Profile("ok", 0.08, 350, 6, 900, -2.0, 0.05, (0.50, 0.35, 0.15)),  # large purchases
    _Profile("ok", 0.08, 45, 3, 40, -1.8, 0.10, (0.60, 0.30, 0.10)),  # new customers
    _Profile("fraud", 0.02, 600, 2, 500, -0.2, 0.45, (0.75, 0.05, 0.20)),  # stolen accounts
    _Profile("fraud", 0.012, 300, 1.5, 12, -0.3, 0.30, (0.80, 0.10, 0.10)),  # accounts opened for fraud
    _Profile("fraud", 0.008, 3, 1.5, 200, -0.4, 0.50, (0.96, 0.02, 0.02)),  # tiny payments that test a stolen card
)


def make_payments(rows: int = 8000, *, seed: int = 0) -> tuple[dict[str, list[Any]], list[str]]:
    """Return `columns, labels`: generated payments, of which about 4% are "fraud" and the rest "ok".

    The columns are `amount`, `logins` in the last month, a card issuer's `risk` score from 0 to 1, `channel`, `hour`
    and `account_days`. They are model-labelled, so use them to try things out and never to compare models.

    Args:
        rows: How many payments.
        seed: The same seed gives the same payments.

    Examples:
        >>> columns, labels = datasets.make_payments(100)
        >>> list(columns)
        ['amount', 'logins', 'risk', 'channel', 'hour', 'account_days']
    """
    rng = random.Random(seed)
    drawn = rng.choices(_PROFILES, [profile.share for profile in _PROFILES], k=rows)

    def near(median: float, spread: float) -> float:
        return median * math.exp(rng.gauss(0, spread))

    def hour(at_night: float) -> int:
        return rng.randrange(6) if rng.random() < at_night else int(rng.triangular(6, 24, 17))

    columns: dict[str, list[Any]] = {
        "amount": [round(1 + near(profile.amount, 0.8), 2) for profile in drawn],
        "logins": [int(near(profile.logins, 0.6)) for profile in drawn],
        "risk": [round(1 / (1 + math.exp(-rng.gauss(profile.risk, 0.9))), 3) for profile in drawn],
        "channel": [rng.choices(_CHANNELS, profile.channels)[0] for profile in drawn],
        "hour": [hour(profile.at_night) for profile in drawn],
        "account_days": [int(near(profile.account_days, 0.7)) for profile in drawn],
    }
    return columns, [profile.label for profile in drawn]
