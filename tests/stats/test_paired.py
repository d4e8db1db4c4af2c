import numpy as np
import pytest

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate
from irisaudit.stats.paired import holm, mcnemar, sign_flip_test


def test_the_adjusted_values_of_the_iris_paper():
    tests = [mcnemar(*pair) for pair in [(34, 0), (38, 0), (44, 1), (28, 3), (17, 1), (17, 1)]]
    expected = ["4.66e-10", "3.64e-11", "1.57e-11", "1.39e-05", "2.90e-04", "2.90e-04"]
    assert [f"{test.value:.2e}" for test in holm(tests)] == expected


def test_small_counts():
    assert mcnemar(0, 0).value == mcnemar(4, 4).value == 1
    assert mcnemar(0, 5).value == mcnemar(5, 0).value == pytest.approx(1 / 16)


def test_incomplete_pairs_are_counted_and_left_out():
    test = sign_flip_test(np.array([1, 1, 1, 0, np.nan]))
    assert (test.value, test.n) == (pytest.approx(0.25), 4)
    assert test.note == "3 gained and 0 lost; 1 incomplete pairs left out"


def test_an_undefined_test_does_not_count_against_the_others():
    undefined = sign_flip_test(np.array([np.nan]))
    assert [test.value for test in holm([undefined, mcnemar(0, 5)])] == [None, pytest.approx(1 / 16)]
    assert holm([]) == []


@pytest.mark.parametrize("call", [lambda: mcnemar(-1, 2), lambda: holm([Estimate(float("nan"))])])
def test_bad_input(call):
    with pytest.raises(IrisauditError):
        call()
