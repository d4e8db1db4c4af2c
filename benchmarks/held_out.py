"""How often the held-out test calls a judge better: one that differs only by noise, and one that errs half as often.

Run: python -m benchmarks.held_out
"""

import numpy as np

from irisaudit.stats.agreement import judge_pairs
from irisaudit.stats.agreement.judge_pairs import Said

DRAWS, ERROR = 1000, 0.12


def is_called_better(rng: np.random.Generator, labels: int, per_behaviour: int, error: float) -> bool:
    """A quarter of the labels stand for five responses each, and a judge errs alike on a behaviour's responses."""
    clusters = np.arange(labels) // per_behaviour
    truth, weights = rng.random(labels) < 0.3, np.where(rng.random(labels) < 0.25, 5.0, 1.0)
    said = [truth ^ (rng.random(labels) < rng.beta(share, 1 - share, labels)[clusters]) for share in (error, ERROR)]
    first, second, reference = (Said(one, one.astype(float)) for one in (*said, truth))
    gap = judge_pairs.compare(first, second, reference, clusters=clusters, weights=weights)["kappa"]
    return judge_pairs.is_better("kappa", gap.difference) is True


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    print("| Labels of `test` | Responses a behaviour | Equal judges | Half the errors |\n|---|---|---|---|")
    for size, together in ((50, 1), (150, 1), (150, 5), (500, 5)):
        shares = [
            np.mean([is_called_better(generator, size, together, rate) for _ in range(DRAWS)])
            for rate in (ERROR, ERROR / 2)
        ]
        print(f"| {size} | {together} | {shares[0]:.1%} | {shares[1]:.0%} |")
