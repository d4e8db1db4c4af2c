"""Pure, seeded statistics. The names listed here are public; the modules behind them are not."""

from irisaudit.stats.rates.claims import settle_claim
from irisaudit.stats.rates.estimation import estimate_rate, estimate_rates
from irisaudit.stats.rates.panels import estimate_panel_rate, needs_vote
from irisaudit.stats.rates.pooling import estimate_table
from irisaudit.stats.rates.sampling import Sample, draw_sample

__all__ = [
    "Sample",
    "draw_sample",
    "estimate_panel_rate",
    "estimate_rate",
    "estimate_rates",
    "estimate_table",
    "needs_vote",
    "settle_claim",
]
