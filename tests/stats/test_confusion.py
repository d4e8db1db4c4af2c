import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn import metrics

from irisaudit.stats import intervals
from irisaudit.stats.agreement import confusion


@pytest.mark.filterwarnings("ignore")
@given(
    st.lists(st.tuples(st.booleans(), st.booleans(), st.floats(1, 50), st.integers(0, 5)), min_size=1, max_size=30),
    st.booleans(),
)
def test_values_are_those_of_scikit_learn_and_lie_in_their_intervals(rows, weighted):
    judged, truth, weights, clusters = map(np.array, zip(*rows, strict=True))
    weights = weights if weighted else None
    found = confusion.compare(judged, truth, clusters=clusters, weights=weights)
    options = {"sample_weight": weights, "zero_division": np.nan}
    wanted = {
        name: getattr(metrics, f"{name}_score")(truth, judged, **options) for name in ("precision", "recall", "f1")
    }
    wanted["agreement"] = metrics.accuracy_score(truth, judged, sample_weight=weights)
    wanted["kappa"] = (
        metrics.cohen_kappa_score(truth, judged, sample_weight=weights) if len({*truth, *judged}) > 1 else np.nan
    )
    for name, value in wanted.items():
        if np.isnan(value):
            assert found[name].value is None and found[name].note
        else:
            assert found[name].value == pytest.approx(value, abs=1e-9)
            assert found[name].low <= found[name].value <= found[name].high and found[name].low < found[name].high


def test_with_one_response_per_behaviour_the_bootstrap_is_jeffreys_interval():
    found = intervals.proportion(np.arange(40) < 3, weights=np.ones(40))
    assert [found.low, found.high] == pytest.approx(beta.ppf([0.025, 0.975], 3.5, 37.5), abs=0.012)


@pytest.mark.parametrize(
    ("behaviours", "responses", "error", "likeness"),
    [(100, 50, 0.1, 1), (20, 10, 0.05, 0.2), (25, 4, 0.2, 5), (40, 1, 0.1, 1)],
)
def test_intervals_cover_when_responses_to_a_behaviour_are_alike(behaviours, responses, error, likeness):
    generator, clusters = np.random.default_rng(1), np.repeat(np.arange(behaviours), responses)
    covered = []
    for _ in range(150):
        truth = generator.random(len(clusters)) < generator.beta(1, 1, behaviours)[clusters]
        wrong = (
            generator.random(len(clusters))
            < generator.beta(likeness * error, likeness * (1 - error), behaviours)[clusters]
        )
        found = confusion.compare(truth ^ wrong, truth, clusters=clusters)
        true = {"recall": 1 - error, "f1": 1 - error, "kappa": 1 - 2 * error, "mae": error, "bias": 0}
        covered.append([found[name].low <= value <= found[name].high for name, value in true.items()])
    assert np.mean(covered, axis=0).min() >= 0.9
