"""One comparison of two values, and what may be concluded from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from irisaudit.core.records import Estimate
from irisaudit.stats import paired

TITLES = {
    "agreement": "agreement",
    "recall": "recall",
    "precision": "precision",
    "f1": "F1",
    "kappa": "kappa",
    "mae": "MAE",
    "fpr": "false-positive rate",
}
LEVEL = 0.05
NOT_APART = "the data cannot tell them apart"
NO_LABELS = "there are too few labels to compare them"
NO_TEST = "there is no interval, so nothing can be concluded"
_UNADJUSTED = Estimate(None)


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    of: str  # a rate, or `agreement` with the reference
    difference: Estimate  # first minus second
    p: Estimate
    p_holm: Estimate = _UNADJUSTED
    is_by_labels: bool = False
    ratio: Estimate | None = None  # first over second, for groups of items
    inverse: Estimate | None = None

    @property
    def is_in_points(self) -> bool:
        """A difference of rates is given in percentage points, and one of a judge's metrics as it is."""
        return self.of == "agreement" or self.of not in TITLES

    @property
    def order(self) -> tuple[str, str] | None:
        """The higher and the lower, if they can be told apart."""
        if self.conclusion in (NO_LABELS, NO_TEST, NOT_APART):
            return None
        return (self.first, self.second) if (self.difference.value or 0) > 0 else (self.second, self.first)

    @property
    def drop(self) -> Estimate:
        """By what share the lower rate is below the higher."""
        return as_drop(self.inverse if (self.difference.value or 0) > 0 else self.ratio)

    @property
    def conclusion(self) -> str:
        gap = self.difference
        if gap.value is None:
            return NO_LABELS if self.is_by_labels else NO_TEST
        if self.p_holm.value is None and gap.low is None:
            return NO_TEST
        if self.p_holm.value is not None:
            apart = self.p_holm.value < LEVEL and bool(gap.value)
        else:
            apart = gap.low is not None and gap.high is not None and not gap.low <= 0 <= gap.high
        if not apart:
            return NOT_APART
        return f"{self.first if gap.value > 0 else self.second} is higher"


def as_drop(ratio: Estimate | None) -> Estimate:
    if ratio is None:
        return Estimate(None)
    value, high, low = (None if one is None else 1 - one for one in (ratio.value, ratio.low, ratio.high))
    return replace(ratio, value=value, low=low, high=high)


def with_holm(pairs: Sequence[Pair]) -> list[Pair]:
    """Holm's correction covers all pairs that are compared on the same thing."""
    adjusted = []
    for of in dict.fromkeys(pair.of for pair in pairs):
        family = [pair for pair in pairs if pair.of == of]
        holm = paired.holm([pair.p for pair in family])
        adjusted += [replace(pair, p_holm=p) for pair, p in zip(family, holm, strict=True)]
    return adjusted
