import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from irisaudit.stats.agreement import coefficients

RATINGS = st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=25).map(np.array)


@pytest.mark.parametrize(
    ("counts", "kappa"),
    [
        ((8, 14, 6, 77), 0.34),
        ((36, 12, 11, 46), 0.56),
        ((33, 4, 15, 53), 0.63),
        ((32, 12, 15, 46), 0.48),
        ((10, 12, 8, 75), 0.38),
        ((6, 20, 1, 78), 0.29),
    ],
)
def test_the_six_kappas_of_the_iris_paper(counts, kappa):
    ratings = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], counts, axis=0)
    assert round(coefficients.pairwise(ratings, 2)[0, 1]["kappa"].value, 2) == kappa


@given(RATINGS, st.booleans())
def test_kappas_are_those_of_the_libraries(ratings, ordinal):
    assume(len(np.unique(ratings[:, :2])) > 1)
    cohen = cohen_kappa_score(*ratings[:, :2].T, labels=range(4), weights="quadratic" if ordinal else None)
    assert coefficients.pairwise(ratings[:, :2], 4, ordinal=ordinal)[0, 1]["kappa"].value == pytest.approx(
        cohen, abs=1e-9
    )
    fleiss = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(ratings)[0])
    assert coefficients.overall(ratings, 4)["fleiss_kappa"].value == pytest.approx(fleiss, abs=1e-9)


@given(RATINGS)
def test_absent_raters_and_lone_ratings_change_nothing(ratings):
    padded = np.pad(ratings, ((0, 2), (1, 0)), constant_values=coefficients.MISSING)
    padded[-1, 0] = 2
    assert coefficients.overall(padded, 4) == coefficients.overall(ratings, 4)


def test_alpha_and_ac1_with_a_missing_rating_by_hand():
    found = coefficients.overall(np.array([[0, 0, 0], [0, 1, -1], [1, 1, -1], [0, 0, -1]]), 2)
    # Nine pairable ratings, six of them 0; two coincidences disagree.
    assert found["alpha"].value == pytest.approx(1 - 8 * 2 / (2 * 6 * 3))
    chance = 2 * (2.5 / 4) * (1.5 / 4)
    assert (found["agreement"].value, found["ac1"].value) == (0.75, pytest.approx((0.75 - chance) / (1 - chance)))


def test_intervals_cover_the_true_agreement():
    generator, covered = np.random.default_rng(0), []
    for _ in range(150):
        truth = generator.integers(3, size=(60, 1))
        ratings = np.where(generator.random((60, 3)) < 0.8, truth, generator.integers(3, size=(60, 3)))
        ratings[generator.random((60, 3)) < 0.2] = coefficients.MISSING
        found = coefficients.overall(ratings, 3) | {"kappa": coefficients.pairwise(ratings[:, :2], 3)[0, 1]["kappa"]}
        covered.append(
            [found[name].low <= 0.64 <= found[name].high for name in ("fleiss_kappa", "alpha", "ac1", "kappa")]
        )
    assert np.mean(covered, axis=0).min() >= 0.9
