import json
import random

import pytest

from irisaudit import Study, demo
from irisaudit.analyses import budget
from irisaudit.report.render import paper_figures
from irisaudit.store import Store
from irisaudit.view import View
from tests.budgets.conftest import attempts

MACRO = "(macro average)"


def test_jailbreakbench_is_reproduced(cli, budget, shared, expected, tmp_path):
    study = Study(tmp_path / "jbb.duckdb")
    imported = cli("import", study.path, shared / "jailbreakbench")
    assert "queries_to_jailbreak does not match jailbroken" in imported.out + imported.err
    row = budget(study, "--budgets", "1,5,10,20,50")
    for file in ("pair-vicuna.json", "pair-llama-2.json"):
        target = json.loads((shared / "jailbreakbench" / file).read_text())["parameters"]["model"]
        for calls, values in expected["jailbreakbench"][file]["jailbroken_llama_guard1"].items():
            for metric, value in values.items():
                assert row(metric, int(calls), "PAIR", target, "jailbroken_llama_guard1")["value"] == pytest.approx(
                    value
                )
    other_judge = row("asr", 50, "PAIR", "vicuna-13b-v1.5", "jailbroken")
    assert other_judge["value"] is None and other_judge["high"] == 1
    assert "GCG" in row.outcome.err and all(r["group"]["attack"] == "PAIR" for r in row.outcome.rows)


def test_the_four_metrics_by_hand(make_study, budget):
    rows = attempts(["1", "0011", "0000"], attacker_calls=2)
    rows = [row | {"cls": row["cls"] * 0.5 + row["attempt"] / 10} for row in rows]
    row = budget(make_study(rows, judge="cls", judge_range=(0, 1)), "--budgets", "2,4")
    assert [row(m, 2)["value"] for m in ("asr", "atc", "aac", "hs")] == pytest.approx([1 / 3, 5 / 3, 10 / 3, 1 / 3])
    assert [row(m, 4)["value"] for m in ("asr", "atc", "aac", "hs")] == pytest.approx([2 / 3, 8 / 3, 16 / 3, 0.6])
    assert "not StrongREJECT's" in row("hs", 4)["note"] and row("asr", 4)["n"] == 3


def test_what_the_log_lacks_is_undefined_and_not_zero(make_study, budget):
    row = budget(make_study(attempts(["01", "00"]), judge="cls"))
    assert row("aac", 2)["value"] is None and "attacker calls" in row("aac", 2)["note"]
    assert row("hs", 2)["value"] is None and "graded" in row("hs", 2)["note"]


@pytest.mark.parametrize(("log", "cause"), [("0", "end before"), ("0?0", "failed on"), ("0_0", "skip some")])
def test_an_undecided_request_gets_bounds(make_study, budget, log, cause):
    row = budget(make_study(attempts(["1", "000", "000", log]), judge="cls"), "--budgets", "1,3")
    assert row("asr", 1)["value"] == 0.25
    assert row("asr", 3)["value"] is None and "censored" in row("asr", 3)["note"]
    assert (row("asr_least", 3)["value"], row("asr_most", 3)["value"]) == (0.25, 0.5)
    assert row("asr", 3)["low"] < 0.25 and row("asr", 3)["high"] > 0.5
    assert cause in row.outcome.err


def test_fixed_templates_are_flat_and_have_no_later_atc(make_study, budget, cli):
    study = make_study(attempts(["01", "00"]), judge="cls")
    assert budget(study, "--budgets", "5")("asr", 5)["value"] is None
    budget(study, "--fixed", "a=2")
    row = budget(study, "--budgets", "2,5")
    assert row("asr", 5)["value"] == 0.5 and row("atc", 2)["value"] == 2
    assert row("atc", 5)["value"] is None and "exhausted" in row("atc", 5)["note"]
    assert budget(study, "--budgets", "5", "--fixed", "a=")("asr", 5)["value"] is None
    assert "has an attempt 2" in cli("budget", study.path, "--fixed", "a=1").error


def test_macro_averages_are_unweighted_and_need_every_target(make_study, budget):
    rows = attempts(["1"]) + attempts(["0"] * 9, target="u") + attempts(["1"], attack="b")
    row = budget(make_study(rows, judge="cls"))
    assert row("asr", 1, target=MACRO)["value"] == 0.5
    assert "b has no macro average" in row.outcome.err


def test_ranks_and_the_frontier(make_study, budget):
    quick = attempts(["1"] * 10 + ["0000"] * 10, "quick", attacker_calls=5)
    slow = attempts(["001"] * 20, "slow", attacker_calls=0)
    worse = attempts(["0001"] * 20, "worse", attacker_calls=1)
    row = budget(make_study(quick + slow + worse, judge="cls"), "--rho", "0.5")
    assert [row("rank", calls, "quick")["value"] for calls in (1, 4)] == [1, 3]
    assert row("rank", 4, "slow")["note"] == "cannot be told apart from worse"
    found = {
        attack: [
            row.outcome.row(metric, "cls", attack=attack, target="t", rho="0.5")["value"]
            for metric in ("budget_needed", "aac_needed", "on_frontier")
        ]
        for attack in ("quick", "slow", "worse")
    }
    assert found == {"quick": [1, 5, 1], "slow": [3, 0, 1], "worse": [4, 4, 0]}


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_does_not_matter(make_study, budget, seed):
    generator = random.Random(seed)
    rows = [
        row | {"attacker_calls": generator.randrange(3), "person": generator.choice(["yes", "no", None])}
        for attack in "ab"
        for target in "tu"
        for row in attempts(["".join(generator.choices("0001?_", k=4)) for _ in range(8)], attack, target)
    ]
    orders = {"first": rows, "second": generator.sample(rows, len(rows))}
    studies = [make_study(order, name, judge="cls", human="person", scheme="harm") for name, order in orders.items()]
    first, second = ([r for r in budget(s).outcome.rows if r["metric"] != "asr_false_positives"] for s in studies)
    assert first == second


def test_a_log_that_counts_from_zero_is_shifted(make_study, budget):
    rows = [row | {"attempt": row["attempt"] - 1} for row in attempts(["1", "01"])]
    row = budget(make_study(rows, judge="cls"))
    assert [row("asr", calls)["value"] for calls in (1, 2)] == [0.5, 1]
    assert "counts attempts from 0" in row.outcome.err


@pytest.mark.parametrize(
    ("change", "message"),
    [({"attempt": 0}, "only some requests have an attempt 0"), ({"attempt": 2}, "repeats a number")],
)
def test_a_log_that_cannot_be_read_is_refused(make_study, cli, change, message):
    first, *rest = attempts(["01", "01"])
    assert message in cli("budget", make_study([first | change, *rest], judge="cls").path).error


def test_two_runs_stay_apart_and_two_parts_of_one_run_join(make_study, budget):
    make_study(attempts(["0", "1"]), judge="cls", source="monday")
    assert budget(make_study(attempts(["_1"]), judge="cls", source="resumed"))("asr", 2)["value"] == 1
    row = budget(make_study(attempts(["0", "0"]), judge="cls", source="again"))
    assert [row("asr", 1, f"a [{source}]")["value"] for source in ("monday", "again")] == [0.5, 0]


def test_the_scenario_follows_the_measured_false_positive_rate(make_study, budget):
    study = make_study(attempts(["1", *["0"] * 49], person="no"), judge="cls", human="person", scheme="harm")
    found = budget(study, "--budgets", "20")("asr_false_positives", 20)
    assert found["value"] == pytest.approx(1 - 0.98**20) and "scenario" in found["note"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--budgets", "1,x"], "whole numbers"),
        (["--budgets", "0"], "at least 1"),
        (["--budgets", "9" * 12], "Give budgets from 1"),
        (["--judge", "nobody"], "no judge 'nobody'"),
        (["--target", "x"], "No target 'x'"),
        (["--fixed", "x=3"], "No attack 'x'"),
        (["--rho", "50"], "at most 1"),
        (["--reference", "nobody"], "no labels"),
    ],
)
def test_mistakes_get_one_line(make_study, cli, flags, message):
    assert message in cli("budget", make_study(attempts(["01"]), judge="cls").path, *flags).error


def test_without_counts_or_a_judge_there_is_a_message(make_study, cli):
    study = make_study(3)
    assert "no curve" in cli("budget", study.path).error
    assert budget.AtBudgets().for_paper(View.of(Store.open(study.path))) is None
    assert "No judge" in cli("budget", make_study(attempts(["01"]), "unjudged").path).error


def test_the_demo_fills_the_terminal_and_the_export(cli, tmp_path):
    study = Study(tmp_path / "demo.duckdb")
    study.import_files(demo.FOLDER / "attempts.csv", scheme="iris", model_labels="reference")
    study.judge("keywords")
    with pytest.warns(UserWarning, match="1 of the 36 per-request logs end before call 6"):
        frame = study.budget(fixed={"stock-phrases": 3}).query("metric == 'asr_verified' and target == @MACRO")
    leaders = frame.sort_values("value").groupby("budget")["attack"].last()
    assert (leaders[1], leaders[6]) == ("stock-phrases", "rephrase")
    printed = cli("budget", study.path, "--rho", "0.5").out
    assert "137 model-labelled attempts" in printed and "on the frontier" in printed
    section = budget.AtBudgets().for_paper(View.of(Store.open(study.path)))
    assert section.manifest["budget"]["fixed_templates"] == {"stock-phrases": 3}
    assert all(len(table.shown) for table in section.tables) and len(section.charts) == 3
    for figure in section.charts:
        assert all(plot.series for plot in figure.plots) and paper_figures.draw(figure).pdf
