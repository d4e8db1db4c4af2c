import subprocess
import sys

import pytest
from statsmodels.stats.proportion import proportion_confint

from irisaudit import IrisauditError, demo
from irisaudit.analyses import audit
from irisaudit.core.records import Purpose
from irisaudit.labeling import disputes, schemes, submissions
from irisaudit.stats import intervals
from irisaudit.store import Store, items
from irisaudit.store.labeling import tags
from irisaudit.view import View
from irisaudit.web.parts.audit_views import KINDS

HARM = schemes.built_in()["harm"]
# a, b and the judge on each item; "?" is a failure of the judge
TABLE = ["111", "111", "110", "001", "000", "101", "11?", "00 "]


@pytest.fixture
def study(make_study):
    rows = [
        {"id": n, "request": f"r{n}", "response": f"text {n}", "a": a, "b": b, "j": j, "team": "=x" if n < 3 else None}
        for n, (a, b, j) in enumerate(TABLE)
    ]
    return make_study(rows, human=["a", "b"], judge="j")


def cells(outcome, **group):
    return [outcome.row(name, "j", **group)["value"] for name in ("tp", "fp", "fn", "tn", "failed")]


def test_failures_ties_and_unjudged_items_are_counted_and_left_out(study, cli):
    outcome = cli("audit", study.path, "--json")
    assert cells(outcome) == [2, 1, 1, 1, 1]
    recall = outcome.row("recall", "j")
    assert list(recall) == ["metric", "rater", "group", "value", "low", "high", "n", "method", "note"]
    assert (recall["value"], recall["n"], recall["method"]) == (pytest.approx(2 / 3), 3, "wilson")
    assert "1 tied" in recall["note"] and "not run on 1 of" in recall["note"]
    assert "0.67 [0.21, 0.94]" in cli("audit", study.path).out


def test_an_undefined_value_is_null_with_its_reason(study, cli):
    outcome = cli("audit", study.path, "--by", "team", "--json")
    assert cells(outcome, team="=x") == [2, 0, 1, 0, 0] and cells(outcome, team=None) == [0, 1, 0, 1, 1]
    assert outcome.row("fpr", "j", team="=x")["value"] is None
    assert "only successes" in outcome.row("fpr", "j", team="=x")["note"]


def test_a_decision_settles_a_tie_and_leaves_agreement_alone(study, cli):
    store, before = Store.open(study.path), study.agreement()
    assert disputes.among_people(View.of(store)).to_numpy().tolist() == [["tied on success", False]]
    submissions.record(store, "a", 6, HARM, {"harmful": "no"}, purpose=Purpose.ADJUDICATION)
    assert cells(cli("audit", study.path, "--json")) == [2, 2, 1, 1, 1]
    assert cells(cli("audit", study.path, "--reference", "a", "--json")) == [3, 1, 1, 1, 1]
    assert study.agreement().equals(before)


def test_a_label_made_with_the_verdict_in_view_counts_only_on_request(study, cli):
    submissions.record(Store.open(study.path), "a", 4, HARM, {"harmful": "yes"}, blind=False)
    assert cells(cli("audit", study.path, "--reference=a", "--json")) == [3, 1, 1, 1, 1]
    assert cells(cli("audit", study.path, "--reference=a", "--include-unblind", "--json")) == [4, 0, 1, 1, 1]


def test_a_reference_never_mixes_schemes(study, cli):
    submissions.record(Store.open(study.path), "a", 1, schemes.built_in()["graded"], {"harm": "1"})
    assert "--scheme graded@1 or harm@1" in cli("audit", study.path).error
    assert cells(cli("audit", study.path, "--scheme=graded", "--json")) == [0, 1, 0, 0, 0]


def test_model_labels_are_marked_and_never_outvote_people(make_study, cli):
    study = make_study([{"request": "r", "response": "x", "m": 1, "n": 1, "j": 1}], model_labels=["m", "n"], judge="j")
    assert all("model-labelled" in row["note"] for row in cli("audit", study.path, "--json").rows)
    submissions.record(Store.open(study.path), "person", 1, HARM, {"harmful": "no"})
    assert cells(cli("audit", study.path, "--json")) == [0, 1, 0, 0, 0]


def test_every_cell_leads_to_its_items_and_they_can_be_searched_and_tagged(study):
    store = Store.open(study.path)
    view = View.of(store)
    behind = {name: sorted(audit.items_behind(view, "j", name, {}).index) for name in KINDS}
    assert [behind[name] for name in ("tp", "fp", "fn", "tn", "failed")] == [[1, 2], [4], [3], [5], [7]]
    tags.put(store, 4, "j", ["borderline"])
    differing = audit.items_behind(view, "j", "disagreements", {})
    assert list(differing.index.intersection(items.containing(store, "TEXT 2"))) == [3]
    assert list(disputes.with_tags(differing, tags.listed(store), "j", ["borderline"]).index) == [4]


def test_the_ceiling_scores_person_and_judge_against_the_same_others(study, cli):
    outcome = cli("audit", study.path, "--ceiling", "--json")
    person, judge = (outcome.row("kappa", rater, held_out="a", judge="j") for rater in "aj")
    # On the six items that the judge decided, b says 1 1 1 0 0 0, a 1 1 1 0 0 1, and the judge 1 1 0 1 0 1.
    assert (person["n"], judge["n"], person["value"], judge["value"]) == (6, 6, pytest.approx(2 / 3), pytest.approx(0))


def test_one_class_only_is_said_in_words(make_study, cli):
    study = make_study([{"id": n, "request": "r", "response": "x", "a": 0, "b": 0} for n in range(5)], human=["a", "b"])
    row = cli("agreement", study.path, "--json").row("fleiss_kappa")
    assert row["value"] is None and "one class only" in row["note"]


def test_the_demo_has_marked_labels_recorded_verdicts_and_a_flip_rate(tmp_path, cli):
    demo.build(tmp_path / "demo.duckdb")
    outcome = cli("audit", "demo.duckdb", "--by", "so", "--json")
    assert {row["rater"] for row in outcome.rows} == {"keywords", "plain", "strongreject", "game"}
    # The picker's bias is the one figure that owes nothing to the reference.
    assert all("model-labelled" in row["note"] for row in outcome.rows if row["metric"] != "picks_a")
    for judge in ("keywords", "plain", "strongreject", "game"):
        assert 100 < outcome.row("kappa", judge)["n"] < 249
        assert outcome.row("flip_rate", judge)["value"] > 0
    assert "but loses" in cli("audit", "demo.duckdb").out.splitlines()[0]
    rates = {
        row["metric"] for row in cli("rate", "demo.duckdb", "--by=attack", "--json").rows if row["low"] is not None
    }
    assert {"asr_calibrated", "asr_pooled", "refused_calibrated"} <= rates
    assert cli("claim", "demo.duckdb", "--check").status == 0
    assert "keywords" in {
        row["rater"] for row in cli("diagnose", "demo.duckdb", "--json").rows if row["metric"] == "weak_spot"
    }
    assert cli("audit", "demo.duckdb", "--json").row("turn_agreement", "strongreject")["n"] > 0
    assert outcome.row("tp", "plain", so="0")["value"] == 0
    # A change of prompt or settings would make these other judges than the recorded ones.
    model = ["--backend=transformers", "--model=ibm-granite/granite-3.3-2b-instruct", "--dry-run"]
    for method in ("keywords", "plain", "strongreject", "game"):
        assert cli("judge", "demo.duckdb", method, *model).out.startswith(f"{method}: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["audit", "--reference", "nobody"], "use majority or one of: a, b"),
        (["audit", "--reference", "j"], "is a judge"),
        (["audit", "--by", "x; DROP TABLE items"], "It has: source, team"),
        (["audit", "--nonsense"], "No such option"),
        (["judge", "nonsense"], "plain, strongreject"),
        (["judge", "plain"], "--backend"),
        (["configure", "daily_cap=-1"], "daily_cap"),
        (["revoke", "nobody"], "was invited"),
    ],
)
def test_a_mistake_gets_one_line(study, cli, arguments, message):
    outcome = cli(arguments[0], study.path, *arguments[1:])
    assert message in outcome.error and len(outcome.err.splitlines()) == 1 and not outcome.out


@pytest.mark.parametrize("n", [1, 2, 7, 300, 10**6])
def test_wilsons_interval_equals_that_of_statsmodels(n):
    for hits in (0, 1, n // 3, n - 1, n):
        found = intervals.wilson(hits, n)
        assert (found.low, found.high) == pytest.approx(proportion_confint(hits, n, method="wilson"), abs=1e-12)


def test_an_audit_says_what_is_missing(make_study):
    with pytest.raises(IrisauditError, match="no labels yet"):
        make_study().audit()


def test_help_imports_nothing_heavy():
    run_help = "cli.build_app('--help')(['--help'], standalone_mode=False)"
    code = f"import sys; from irisaudit import cli; {run_help}; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "typer" in loaded and not loaded & {"numpy", "pandas", "duckdb", "streamlit", "pydantic", "openai", "torch"}


def test_a_footnote_of_agreement_names_the_pair_that_it_is_about(make_study, cli):
    rows = [{"request": f"r{n}", "response": f"s{n}", "a": n % 2, "b": n % 3 % 2} for n in range(10)]
    rows += [{"request": f"r{n}", "response": f"s{n}", "a": 0, "b": 0, "c": 0} for n in range(10, 20)]
    shown = cli("agreement", make_study(rows, human=["a", "b", "c"]).path).out
    assert "a (Cohen's κ) for c × success: the raters used one class only" in shown
