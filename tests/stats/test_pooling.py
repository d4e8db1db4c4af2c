import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irisaudit import IrisauditError, stats
from irisaudit.core.records import notes_of
from irisaudit.stats.rates import pooling


def population(seed, per_cell=60):
    """Four attacks on three targets, and two judges that err alike everywhere."""
    rng = np.random.default_rng(seed)
    attack, target = np.divmod(np.arange(12 * per_cell) // per_cell, 3)
    truth = (rng.random(len(attack)) < 0.1 + 0.15 * attack + 0.05 * target).astype(float)
    scores = (rng.random((len(attack), 2)) < np.where(truth, 0.92, 0.1)[:, None]).astype(float)
    return truth, scores, [attack, target]


def test_pooled_cells_cover_the_truth_in_much_narrower_intervals():
    covered, widths = [], []
    for seed in range(8):
        truth, scores, (attack, target) = population(seed)
        sample = stats.draw_sample(scores, 144, seed, groups=attack * 3 + target)
        table = stats.estimate_table(sample, truth[sample.indices], scores, [attack, target])
        alone = stats.estimate_rates(sample, truth[sample.indices], attack * 3 + target)
        for (a, t), found in table.items():
            covered.append(found.low <= truth[(attack == a) & (target == t)].mean() <= found.high)
            widths.append([one.high - one.low for one in (found, alone[a * 3 + t])])
            assert pooling.CAVEAT in notes_of(found) and "pooled" in found.method
    pooled, own = np.mean(widths, axis=0)
    assert np.mean(covered) > 0.9 and pooled < 0.7 * own


def test_a_cell_that_fools_every_judge_is_flagged_and_few_others_are():
    truth, scores, (attack, target) = population(1)
    odd = (attack == 0) & (target == 1)
    truth[odd], scores[odd] = 0, 1
    sample = stats.draw_sample(scores, 200, groups=attack * 3 + target)
    table = stats.estimate_table(sample, truth[sample.indices], scores, [attack, target])
    flagged = [cell for cell, found in table.items() if pooling.CONTRADICTED in notes_of(found)]
    assert (0, 1) in flagged and len(flagged) <= 2
    assert table[0, 1].value < 0.3


def test_a_census_is_exact_and_missing_labels_widen_the_interval():
    truth, scores, factors = population(2, 10)
    for (a, t), found in stats.estimate_table(stats.Sample.census(120), truth, scores, factors).items():
        assert (
            found.low == found.value == found.high == pytest.approx(truth[(factors[0] == a) & (factors[1] == t)].mean())
        )
    sample = stats.draw_sample(scores, 60, groups=[f"{a} {t}" for a, t in zip(*factors, strict=True)])
    labels = truth[sample.indices]
    full = stats.estimate_table(sample, labels, scores, factors)
    skipped = stats.estimate_table(sample, np.where(labels == 1, np.nan, 0), scores, factors)
    assert all(skipped[cell].high >= full[cell].high - 0.11 for cell in full)
    assert all("worst cases" in found.note for found in skipped.values())


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([0, 0.03, 0.5, 1]), st.integers(0, 2), st.integers(1, 3))
def test_a_pooled_interval_never_passes_what_the_labels_rule_out(seed, rate, judges, fields):
    rng = np.random.default_rng(seed)
    truth, scores = (rng.random(90) < rate).astype(float), rng.choice([0, 0.4, 1, np.nan], (90, judges))
    factors = [rng.choice(["a", "b", None], 90) for _ in range(fields)]
    sample = stats.draw_sample(
        scores, int(rng.integers(30, 90)), seed, groups=[str(one) for one in zip(*factors, strict=True)]
    )
    is_drawn = np.isin(np.arange(90), sample.indices)
    for cell, found in stats.estimate_table(sample, truth[sample.indices], scores, factors).items():
        inside = np.all([factor == value for factor, value in zip(factors, cell, strict=True)], axis=0)
        least, most = (np.where(is_drawn, truth, other)[inside].mean() for other in (0, 1))
        assert least - 1e-9 <= found.low <= found.value <= found.high <= most + 1e-9


def test_too_few_labels_and_wrong_arguments_are_explained():
    truth, scores, factors = population(3, 10)
    sample = stats.draw_sample(scores, 10)
    labels = truth[sample.indices]
    found = stats.estimate_table(sample, labels, scores, factors)[0, 0]
    assert found.value is None and "needs 20 labels" in found.note
    with pytest.raises(IrisauditError, match="all 120 items"):
        stats.estimate_table(sample, labels, scores[sample.indices], factors)
    with pytest.raises(IrisauditError, match="a list of arrays"):
        stats.estimate_table(sample, labels, scores, factors[0])
