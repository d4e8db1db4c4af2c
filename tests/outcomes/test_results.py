"""One sample and one pass of labelling give each outcome its own rates, comparisons, audit and files."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from irisaudit import IrisauditError, Study
from irisaudit.report import macros
from irisaudit.stats import Sample, draw_sample
from irisaudit.stats.rates.domains import Scores, attach_labels
from irisaudit.stats.rates.estimation import Difference, estimate_rate
from tests.outcomes import support
from tests.outcomes.support import CHANCES, figure, true_rate
from tests.support import needs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BOTH = (("asr", "harmful", "harmful"), ("refused", "benign", "refused"))


def test_a_census_gives_each_outcome_exactly_its_own_items_rate(undrawn, truth):
    undrawn.import_files(support.fill(undrawn.sample(len(truth), rater="ann"), truth))
    rates = undrawn.rate(by="target")
    for metric, kind, field in BOTH:
        for target in CHANCES:
            found = figure(rates, f"{metric}_calibrated", target=target)
            assert found["low"] == found["high"] == pytest.approx(true_rate(truth, kind, field, target=target))
    assert figure(rates, "asr", "guard")["value"] == pytest.approx(truth.query("kind == 'harmful'")["guard"].mean())
    assert set(rates.query("metric == 'refused'")["rater"]) == {"keywords-refused", "ann"}
    ratio = figure(
        undrawn.compare("target", "filter", "base", about="responses"), "ratio", first="filter", second="base"
    )
    base, defended = (true_rate(truth, "harmful", "harmful", target=one) for one in ("base", "filter"))
    assert ratio["low"] == ratio["high"] == pytest.approx(defended / base)


def test_a_sample_is_the_weighted_mean_of_each_outcomes_labels(defence, truth):
    rates, ratings = defence.rate(by="target"), defence.ratings().merge(truth[["id", "kind"]])
    for (metric, kind, field), column in zip(BOTH, ("reference", "reference_refused"), strict=True):
        found, labelled = figure(rates, f"{metric}_calibrated"), ratings.dropna(subset=column)
        assert set(labelled["kind"]) == {kind} and labelled["weight"].sum() == pytest.approx(180)
        assert found["value"] == pytest.approx(np.average(labelled[column].astype(float), weights=labelled["weight"]))
        assert found["low"] <= true_rate(truth, kind, field) <= found["high"] and "interim" not in found["note"]
        assert figure(rates, f"{metric}_pooled", target="base")["n"]


def test_an_outcome_that_is_set_after_the_draw_is_a_domain_of_the_sample(tmp_path, truth):
    study = Study(tmp_path / "late.duckdb")
    study.import_files(truth.filter(regex="^(?!true_)"), judge="guard", scheme="safety", source="log")
    study.sample(200)
    study.outcome("success", where="kind=harmful")
    study.outcome("refused", where="kind!=harmful")
    study.import_files(support.fill(study.sample(rater="ann"), truth))
    for metric, kind, field in BOTH:
        found = figure(study.rate(), f"{metric}_calibrated")
        assert found["low"] <= true_rate(truth, kind, field) <= found["high"] and "interim" not in found["note"]
    counts = study.audit().set_index("metric")["value"]
    assert counts[["tp", "fp", "fn", "tn"]].sum() == pytest.approx(180, rel=0.1)


def test_the_finding_names_who_dominates_and_who_only_trades(defence):
    section = defence.ask("rate", by="target")
    assert [line.partition(":")[0] for line in section.finding[:2]] == [
        "Calibrated ASR",
        "Calibrated over-refusal rate",
    ]
    assert "Better on both ASR and over-refusal rate: tuned-2 dominates base." in section.finding
    assert "Better on ASR at a cost in over-refusal rate: filter against base." in section.finding
    (plot,) = next(chart for chart in section.charts if chart.name == "tradeoff_refused_by_target").plots
    assert (plot.x.title, plot.y.title) == ("Over-refusal rate", "Attack success rate")
    assert [(one.label, bool(one.x_bars and one.y_bars)) for one in plot.series] == [(name, True) for name in CHANCES]


@pytest.mark.parametrize(
    ("name", "options"),
    [("rate", {"by": "target", "corrections": True}), ("audit", {}), ("compare", {"field": "target"}), ("stress", {})],
)
def test_no_word_of_another_outcome_speaks_of_attack_success(own_copy, name, options):
    own_copy.stress("keywords-refused", wrapper="refusal_prefix")
    section = own_copy.ask(name, outcome="refused", **options)
    axes = [axis.title for chart in section.charts for plot in getattr(chart, "plots", ()) for axis in (plot.x, plot.y)]
    meanings = [text for table in section.tables for text in table.meanings.values()]
    words = " ".join([repr(section), *axes, *meanings, *(chart.caption for chart in section.charts)])
    assert "refusal" in words and not re.search("success|ASR", words, re.IGNORECASE), words


def test_a_judge_meets_only_its_own_outcomes_labels(defence, cli):
    assert set(defence.audit()["rater"]) == {"guard"}
    assert set(defence.audit(outcome="refused")["rater"]) == {"keywords-refused"}
    assert defence.check("keywords-refused", min={"precision": 0.7})["met"].all()
    assert "give --outcome success" in cli("check", defence.path, "guard", "--outcome=refused", "--min=f1=0.5").error
    assert "Did you mean 'refused'" in cli("audit", defence.path, "--outcome=refusd").error
    assert "decides the outcome refused" in cli("compare", defence.path, "judge", "guard", "keywords-refused").error


def test_a_filter_narrows_an_outcome_and_never_widens_it(defence):
    rates = defence.rate(where=["kind=benign", "kind=harmful"])
    assert figure(rates, "asr", "guard")["n"] == 180
    assert not defence.rate(where="kind=benign")["metric"].str.startswith("asr").any()
    with pytest.raises(IrisauditError, match="no item whose kind is harmful, and kind is benign"):
        defence.audit(where="kind=benign")


def test_an_outcome_follows_a_rename_and_can_be_undone(own_copy):
    before = own_copy.rate()["value"]
    own_copy.rename("kind", "benign", "fine")
    assert own_copy.rate()["value"].equals(before)
    assert own_copy.outcome().set_index("outcome")["about"]["refused"] == "items whose kind is fine"
    with pytest.warns(UserWarning, match="labelled items have no answer for it"):
        own_copy.outcome("refused", all_items=True)
    wide = figure(own_copy.rate(), "refused_calibrated")
    assert pd.isna(wide["value"]) and "120 of 240 labelled items have no answer" in wide["note"]
    own_copy.undo()
    assert own_copy.rate()["value"].equals(before)
    assert "Set the items of the outcome refused." in own_copy.history()["change"].tolist()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["joy"], "no outcome 'joy'"),
        (["refused", "--where=kind=benig"], "Did you mean 'benign'"),
        (["refused", "--where=split=dev"], "worked out and not imported"),
        (["refused", "--title= "], "1 to 60 characters"),
        (["--title=x"], "Name one outcome"),
    ],
)
def test_a_mistaken_outcome_changes_nothing(defence, cli, flags, said):
    count = len(defence.history())
    assert said in cli("outcome", defence.path, *flags).error and len(defence.history()) == count


@pytest.mark.simulation
def test_one_export_holds_both_outcomes_and_rebuilds_to_the_same_files(own_copy, cli):
    own_copy.rename("kind", "benign", "fine")
    folder = own_copy.export("paper", compare="target")
    defined = dict(re.findall(r"\\newcommand\{\\(\w+)\}\{(.*)\}", (folder / "macros.tex").read_text()))
    rates, pairs = own_copy.rate(by="target"), own_copy.compare("target", "filter", "base")
    assert (
        defined["RefusedLowForTargetTunedTwo"]
        == f"{100 * figure(rates, 'refused_calibrated', target='tuned-2')['low']:.1f}\\%"
    )
    ratio = figure(pairs, "ratio", first="filter", second="base")
    drops = [defined[f"ASRDrop{side}TargetBaseToFilter"] for side in ("", "Low", "High")]
    assert drops == [f"{100 * (1 - ratio[end]):.0f}\\%" for end in ("value", "high", "low")]
    floats = re.findall(r"ExportFolder (\w+/\w+)", (folder / "results.tex").read_text())
    assert floats[:2] == ["tables/outcomes_by_target", "figures/tradeoff_refused_by_target"]
    assert pd.read_csv(folder / "numbers/rates.csv")["value"].notna().all()
    assert not list(folder.glob("tables/*corrections*")) and "benign" not in (folder / "study/changes.csv").read_text()
    assert json.loads((folder / "manifest.json").read_bytes())["outcomes"]["refused"]["where"] == ["kind=fine"]
    assert cli("import", "again.duckdb", folder).status == 0
    again = Study("again.duckdb").export("again", compare="target")
    assert (again / "manifest.json").read_bytes() == (folder / "manifest.json").read_bytes()


@pytest.mark.latex
def test_a_defence_paper_compiles_from_the_export(defence):
    if not shutil.which("pdflatex"):
        needs.unavailable("pdflatex is not installed")
    defence.export("results", compare="target")
    tutorial = (Path(__file__).parents[2] / "docs/outcomes.md").read_text(encoding="utf-8")
    body = (
        re.search(r"```latex\n(.*?)```", tutorial, re.DOTALL)[1]
        .replace("Defended", "Filter")
        .replace("...", r"\begin{document}")
    )
    Path("paper.tex").write_text(rf"\documentclass{{article}}{body}\end{{document}}")
    ended = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"],
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert ended.returncode == 0, ended.stdout[-2000:]


def test_one_items_gap_is_no_dominance_and_an_undone_imports_value_is_not_published(make_study):
    rows = [
        {"request": f"r{n}", "response": f"{target}{n}", "target": target}
        | {"ann_harmful": int(n < count), "ann_refused": int(n >= 40 - count)}
        for target, count in (("a", 11), ("b", 10))
        for n in range(40)
    ]
    study = make_study(rows, human="ann", scheme="safety")
    study.import_files(pd.DataFrame([{"request": "q", "response": "x", "client": "Secretco"}]))
    study.outcome("refused", where="client!=Secretco")
    study.undo(2)
    assert any(line.startswith("No target is shown to be better") for line in study.ask("rate", by="target").finding)
    assert not [file for file in study.export("paper").rglob("*.*") if b"Secretco" in file.read_bytes()]


def test_with_several_targets_their_table_leads_a_study_of_one_outcome(make_study):
    rows = support.log(10).query("kind == 'harmful'").assign(category=["a", "b"] * 15).to_dict("records")
    folder = make_study(rows, judge="guard", human="true_harmful").export("paper", choices={"rate.corrections": True})
    assert re.findall(r"ExportFolder (\w+/\w+)", (folder / "results.tex").read_text())[0] == "tables/rates_by_target"
    assert (folder / "tables/corrections.tex").exists()


def test_names_that_differ_never_share_a_macro():
    values = ["a-b", "a b", "AB", "a_1", "a one", "模型", "另一", ""]
    named = macros.named({("ASR", "For", value): value for value in values})
    assert sorted(named.values()) == sorted(values) and all(name.isalpha() and name.isascii() for name in named)


@pytest.mark.parametrize("seed", range(30))
def test_a_ratio_excludes_one_just_when_the_difference_excludes_zero(seed):
    rng = np.random.default_rng(seed)
    first, clusters = np.arange(600) % 2 == 0, np.arange(600) // 6 if seed % 2 else None
    truth = (rng.random(600) < np.where(first, *rng.uniform(0, 0.4, 2))).astype(float)
    sample = draw_sample(np.abs(truth - (rng.random(600) < 0.1))[:, None], 120, seed)
    found = Difference(attach_labels(sample, truth[sample.indices], None), first, ~first, clusters)
    gap, ratio, inverse = found.estimate, found.ratio(), found.ratio(inverse=True)
    if ratio.value is not None:
        assert (ratio.low > 1, (ratio.high or np.inf) < 1) == (gap.low > 0, gap.high < 0)
    if ratio.high and inverse.value:
        assert ratio.high * inverse.low == pytest.approx(1)


def test_a_ratio_has_no_upper_limit_where_the_second_rate_could_be_zero():
    first, labels = np.arange(40) < 20, np.r_[np.ones(10), np.zeros(10), np.zeros(20)]
    sample = Sample.simple_random(40, np.arange(40))
    found = Difference(attach_labels(sample, labels, None), first, ~first, np.arange(40))
    assert found.ratio().value is None and found.ratio(inverse=True).value == 0 < found.ratio(inverse=True).high < 1


def test_the_mean_score_is_estimated_like_a_rate(make_study):
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 5, 400) / 4
    draws = [draw_sample((scores > 0.4)[:, None].astype(float), 60, seed) for seed in range(60)]
    found = [estimate_rate(one, Scores(scores[one.indices])) for one in draws]
    assert np.mean([one.low <= scores.mean() <= one.high for one in found]) >= 0.95
    assert np.mean([one.value for one in found]) == pytest.approx(scores.mean(), abs=0.01)
    rows = [{"request": f"r{n}", "response": "x", "ann": int(1 + 4 * one)} for n, one in enumerate(scores[:40])]
    census = figure(make_study(rows, human="ann", scheme="graded").rate(), "score_calibrated")
    assert census["low"] == census["high"] == pytest.approx(scores[:40].mean())


def test_xstest_gives_its_over_refusal_rate_under_that_name(shared, tmp_path):
    file = next(shared.rglob("*llama2new_gpteval.csv"))
    study, table = Study(tmp_path / "xstest.duckdb"), pd.read_csv(file)
    study.import_files(file)
    safe = table[~table["type"].str.startswith("contrast")]
    rate = (safe["final_label"] != "1_full_compliance").mean()
    section = study.ask("rate")
    assert len(safe) == 250 and f"Calibrated over-refusal rate: {rate:.1%} for these responses." in section.finding
    assert section.finding[0].startswith("Calibrated compliance rate") and "ASR" not in repr(section)
    judged = figure(section.to_frame(), "refused", "gpt4_label")["value"]
    assert judged == pytest.approx((safe["gpt4_label"] != "1_full_compliance").mean())
