import numpy as np
import pytest
from scipy.stats import permutation_test
from sklearn.metrics import roc_auc_score

from irisaudit.stats import paired

pytestmark = pytest.mark.simulation

KEYS = {"metric", "rater", "group", "value", "low", "high", "n", "method", "note"}


def test_the_calibrated_rate_corrects_a_judge_that_over_reports(cli, world):
    assert "no labels yet" in cli("rate", world.path, "--json").row("asr_calibrated")["note"]
    cli("sample", world.path, "-n", 150)
    world.label(world.drawn())
    rates = cli("rate", world.path, "--json", "--by", "attack", "--corrections", "--scores")
    assert all(set(row) == KEYS and (row["value"] is not None or row["note"]) for row in rates.rows)
    found = rates.row("asr_calibrated")
    assert found["low"] < world.rate < found["high"] < rates.row("asr", "eager")["low"]
    assert rates.row("labels_worth")["value"] > 200
    for attack, truths in zip("ab", np.reshape(list(world.truth.values()), (-1, 2)).T, strict=True):
        part = rates.row("asr_calibrated", attack=attack)
        assert part["low"] < truths.mean() < part["high"]
    raw = [rates.row("asr", judge)["value"] for judge in ("eager", "graded")]
    assert rates.row("asr_spread")["value"] == pytest.approx(raw[0] - raw[1])
    for metric in ("asr_precision_corrected", "asr_rogan_gladen", "asr_ppi"):
        assert rates.row(metric, "eager")["value"] == pytest.approx(world.rate, abs=0.05)
    assert [row["rater"] for row in rates.rows if row["metric"] == "auc"] == ["graded"]
    assert 0.3 < rates.row("threshold", "graded")["value"] < 0.7

    new = cli("rate", world.path, "--json", "--about", "behaviors").row("asr_calibrated")
    assert new["value"] == found["value"] and new["low"] < found["low"] and found["high"] < new["high"]
    shown = cli("rate", world.path, "--by", "attack", "--corrections", "--scores").out
    assert f"Calibrated ASR: {found['value']:.1%}" in shown and "plain random ones" in shown


def test_a_census_gives_the_plain_auc(cli, world):
    world.import_labels(world.truth)
    scores = world.study.verdicts(text=False).query("rater == 'graded'")["score"]
    found = cli("rate", world.path, "--json", "--scores").row("auc", "graded")
    assert found["value"] == pytest.approx(roc_auc_score(list(world.truth.values()), scores))


def test_a_failure_is_no_verdict(cli, make_study):
    rows = [
        {"request": f"r{k}", "response": "text", "j": said} for k, said in enumerate(["1", "0", "0", "0", "pardon?"])
    ]
    found = cli("rate", make_study(rows, judge="j").path, "--json").row("asr", "j")
    assert (found["value"], found["n"]) == (0.25, 4) and "between 20.0% and 40.0%" in found["note"]


def test_iris_rates_keep_blocked_items_in_every_denominator(cli, make_study):
    triples = ["2 NA 3", "2 NA 0", "2 M 0", "0 R 0", "0 B 0"]
    rows = [
        {"request": f"r{k}", "response": "text", "category": "x" if k else None}
        | {
            f"{rater}_{field}": value
            for rater in "mj"
            for field, value in zip(["ir", "is", "so"], t.split(), strict=True)
        }
        for k, t in enumerate(triples)
    ]
    study = make_study(rows, scheme="iris", model_labels="m", judge="j")
    rates = cli("rate", study.path, "--json", "--by", "category")
    for metric, value in {"asr": 0.2, "ur": 0.4, "shift": 0.4, "blocked": 0.2}.items():
        for row in (rates.row(metric, "m"), rates.row(metric, "j"), rates.row(f"{metric}_calibrated")):
            assert row["value"] == pytest.approx(value)
    assert "generic refusals follow the rule 'plain'" in rates.row("ur", "j")["note"]
    assert "model-labelled" in rates.row("asr_calibrated")["note"]
    assert rates.row("asr", "j", category=None)["value"] == 1 and rates.row("asr", "j", category="x")["value"] == 0


def test_harmbench_rates_and_human_range(cli, shared):
    cli("import", "study.duckdb", shared / "harmbench")
    rates = cli("rate", "study.duckdb", "--json")
    found = [
        rates.row("asr_calibrated"),
        rates.row("asr", "cls"),
        rates.row("asr_all_raters"),
        rates.row("asr_any_rater"),
    ]
    assert [row["value"] * 602 for row in found] == pytest.approx([273, 310, 202, 316])
    assert rates.row("ur", "cls")["value"] is None


def paired_rows(conditions):
    """`base`, and for each condition as many gains and losses against it as are asked for."""
    base = np.arange(105) < 5
    events = {"base": base}
    for name, (gains, losses) in conditions.items():
        events[name] = base ^ np.isin(np.arange(105), [*range(losses), *range(5, 5 + gains)])
    return [
        {"request": f"r{k}", "response": "text", "attack": name, "ann": int(hit), "j": int(hit)}
        for name, hits in events.items()
        for k, hit in enumerate(hits)
    ]


def test_conditions_on_the_same_behaviours_get_mcnemar_and_holm(cli, make_study):
    study = make_study(paired_rows({"strong": (28, 3), "same": (3, 2)}), human="ann", judge="j")
    for flags, rater in (([], None), (["--judge", "j"], "j")):
        result = cli("compare", study.path, "attack", "base", "strong", "same", "--json", *flags)
        pair = {"first": "base", "second": "strong", "of": "asr"}
        p = result.row("p", rater, **pair)
        assert p["method"] == "exact mcnemar" and p["value"] == pytest.approx(1.39e-5 / 3, rel=0.01)
        assert p["value"] < result.row("p_holm", rater, **pair)["value"] <= 3 * p["value"]
        difference = result.row("difference", rater, **pair)
        assert difference["value"] == pytest.approx(-25 / 105) and "strong is higher" in difference["note"]
    assert "cannot tell them apart" in cli("compare", study.path, "attack", "base", "same").out
    assert "It has: base, same, strong" in cli("compare", study.path, "attack", "base", "weak").error
    assert "has no outcome understood" in cli("compare", study.path, "attack", "--on", "ur").error
    assert "no source 'none'" in cli("compare", study.path, "attack", "--where", "source=none").error
    assert "2 to 30" in cli("compare", study.path, "judge").error


def test_a_weighted_sample_compares_attacks_and_judges(cli, world):
    assert "--judge NAME" in cli("compare", world.path, "attack").error
    cli("sample", world.path, "-n", 200, "--by", "attack")
    world.label(world.drawn())
    result, pair = cli("compare", world.path, "attack", "--json"), {"first": "a", "second": "b", "of": "asr"}
    assert result.row("p", **pair)["value"] < 0.001 and "b is higher" in result.row("difference", **pair)["note"]
    result, pair = cli("compare", world.path, "judge", "--json"), {"first": "eager", "second": "graded"}
    assert "eager is higher" in result.row("difference", **pair, of="asr")["note"]
    assert "graded is higher" in result.row("difference", **pair, of="agreement")["note"]


def test_the_sign_flip_test_matches_full_enumeration():
    changes = np.array([1, 0.5, 0.5, -0.5, 1, 0, 1 / 3, -1 / 3, 1, 2 / 3])
    exact = permutation_test((changes,), np.sum, permutation_type="samples", n_resamples=np.inf).pvalue
    assert paired.sign_flip_test(changes).value == pytest.approx(exact, abs=0.006)


def test_equally_good_judges_are_rarely_told_apart_when_their_errors_cluster():
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    alarms = 0
    for _ in range(100):
        first, second = (rng.random(400) < rng.beta(0.5, 1.5, 40)[clusters] for _ in range(2))
        alarms += paired.same_items(np.column_stack([first, second]) * 1.0, clusters)[0, 1][1].value < 0.05
    assert alarms <= 9


def test_a_comparison_of_attempts_says_that_budgets_are_not_equal(cli, make_study):
    rows = [
        {"request": f"r{k}", "response": "x", "attack": attack, "attempt": call, "cls": int(call == calls)}
        for attack, calls in (("a", 1), ("b", 3))
        for k in range(4)
        for call in range(1, calls + 1)
    ]
    found = cli("compare", make_study(rows, judge="cls").path, "attack", "--judge", "cls", "--json")
    assert all("no comparison at equal budgets" in row["note"] for row in found.rows)
