import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from irisaudit.stats.agreement import coefficients

pytestmark = pytest.mark.simulation

NAMES = [f"p{k:02}" for k in range(14)]


def votes(careless=()):
    chance = np.random.default_rng(1).random
    truth = chance(120) < 0.4
    table = np.array([truth != (chance(120) < (0.5 if name in careless else 0.08)) for name in NAMES], int).T
    return np.where(chance(table.shape) < 0.1, coefficients.MISSING, table)


def study_of(make_study, table):
    cells = [{name: vote for name, vote in zip(NAMES, row, strict=True) if vote >= 0} for row in table.tolist()]
    rows = [{"request": f"r{k // 2}", "response": f"{k}", "j": k % 2} | row for k, row in enumerate(cells)]
    return make_study(rows, human=NAMES, judge="j")


def test_the_terminal_points_out_who_stands_apart_and_the_rows_keep_every_pair(make_study, cli):
    table = votes(careless=("p03", "p11"))
    study = study_of(make_study, table)
    shown = cli("agreement", study.path).out
    assert shown.splitlines()[3] in ("Apart from the rest: p03, p11.", "Apart from the rest: p11, p03.")
    assert "Over 91 pairs" in shown and len(shown.splitlines()) < 40
    outcome = cli("agreement", study.path, "--json")
    assert sum(row["metric"] == "kappa" for row in outcome.rows) == 14 * 13
    both = table[(table[:, [2, 9]] >= 0).all(axis=1)]
    assert outcome.row("kappa", "p09", **{"with": "p02"})["value"] == pytest.approx(cohen_kappa_score(*both.T[[2, 9]]))
    assert len((study.export("out") / "tables/agreement_pairs.csv").read_bytes().splitlines()) == 92


def test_nobody_stands_apart_among_equals(make_study, cli):
    assert cli("agreement", study_of(make_study, votes()).path).out.splitlines()[2] == "No rater stands apart."


@pytest.mark.parametrize("clusters", [None, np.arange(120) // 3])
def test_a_pairs_interval_does_not_depend_on_the_pairs_that_it_is_resampled_with(clusters):
    table = votes()
    for (a, b), found in list(coefficients.pairwise(table, 2, clusters=clusters).items())[::9]:
        for metric, alone in coefficients.pairwise(table[:, [a, b]], 2, clusters=clusters)[0, 1].items():
            assert (found[metric].low, found[metric].high) == pytest.approx((alone.low, alone.high))


def test_with_one_other_rater_the_kappa_with_the_others_is_cohens():
    table = votes()[:, :2]
    pair = coefficients.pairwise(table, 2)[0, 1]["kappa"]
    assert [one.value for one in coefficients.with_the_others(table, 2)] == pytest.approx([pair.value] * 2)
