"""Claims, the weekly routine for checkpoints, and rare events."""

import numpy as np
import pandas as pd
import pytest

from irisaudit import IrisauditError, Study, stats
from irisaudit.core.wording import percentage
from irisaudit.report.render import screen_figures
from irisaudit.stats.rates import planning
from irisaudit.stats.rates.claims import planned_looks
from irisaudit.stats.rates.sampling import lay_out
from irisaudit.stats.rates.strata import forecast_chances

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def week(name, rate, recall=0.9, size=1500):
    rng = np.random.default_rng(list(name.encode()))
    truth = rng.permutation(np.arange(size) < rate * size)
    said = rng.random(size) < np.where(truth, recall, 0.02)
    columns = {"checkpoint": name, "guard": said.astype(int), "truth": np.where(truth, "yes", "no")}
    return pd.DataFrame({"id": [f"{name}-{n}" for n in range(size)], "request": [f"r{n}" for n in range(size)]}).assign(
        response=lambda rows: rows["id"], **columns
    )


def study_of(log, path="study.duckdb"):
    study = Study(path)
    study.import_files(log.drop(columns="truth"), judge="guard", scheme="harm", source="log")
    return study


def label_sheets(study, log, people=("ann",), rounds=40):
    """Returns each sheet's size."""
    truth, sizes = log.set_index("id")["truth"], []
    for _ in range(rounds):
        sheets = [sheet for person in people if len(sheet := study.sample(rater=person, todo=True))]
        if not sheets:
            break
        sheet = pd.concat(sheets)
        study.import_files(sheet.assign(harmful=truth[sheet["id"]].to_numpy()))
        sizes.append(len(sheet))
    return sizes


def test_stages_come_one_at_a_time_and_stop_once_it_is_settled(cli):
    study = study_of(log := week("week1", 0.1))
    planned = cli("claim", study.path, "--below=0.16", "-n", 600, "--plan").out
    assert planned.count("If the judges are wrong") == 2 and study.claim().empty
    study.claim(below=0.16, n=600)
    assert cli("claim", study.path, "--check").status == 1 and "waits for 38 items" in study.ask("claim").finding[0]
    sizes = label_sheets(study, log)
    (row,) = study.claim().itertuples()
    assert list(np.cumsum(sizes)) == planned_looks(600)[: len(sizes)] and 1 < len(sizes) < 9
    assert (row.state, row.n) == ("holds", sum(sizes)) and row.low <= 0.1 <= row.high < 0.16
    assert cli("claim", study.path, "--check").status == 0 and "Every claim is settled" in cli("sample", study.path).out

    study.sample(sum(sizes) + 30)
    label_sheets(study, log)
    study.rename("checkpoint", "week1", "first")
    assert study.claim()[["value", "high", "n"]].iloc[0].tolist() == [row.value, row.high, row.n]
    assert "already" in cli("claim", study.path, "--below=0.16", "-n", 900).out and len(study.claim()) == 1
    study_of(week("week2", 0.5))
    assert cli("claim", study.path, "--check").status == 1 and study.claim()["state"].item() == "outdated"


def test_between_looks_nothing_changes_and_an_interim_rate_points_to_claims():
    study = study_of(log := week("week1", 0.6))
    study.claim(below=0.05, n=600)
    sheet = study.sample(rater="ann", todo=True).iloc[:-1]
    study.import_files(sheet.assign(harmful=log.set_index("id")["truth"][sheet["id"]].to_numpy()))
    assert study.claim()["state"].item() == "open" and pd.isna(study.claim()["value"].item())
    assert any("not for deciding when to stop" in note for note in study.ask("rate").notes)
    label_sheets(study, log)
    assert study.claim()["state"].item() == "refuted"


@pytest.mark.simulation
def test_a_difference_with_a_panel_beside_a_sample_is_exported_and_rebuilt(cli):
    log = pd.concat([week("base", 0.4, size=500), week("tuned", 0.1, size=500), week("other", 0.3, size=200)])
    study, people = study_of(log), ("ann", "bo", "cy")
    study.sample(30, panel=people)
    label_sheets(study, log, people)
    number = study.claim(above=0.9, n=100, where="checkpoint=other")["claim"].item()
    study.claim(withdraw=number)
    study.claim(lower="checkpoint=tuned", than="checkpoint=base", n=400)
    label_sheets(study, log, people)
    found = study.claim(check=True)
    assert found["state"].tolist()[1] == "holds" and "withdrawn" in found["state"][0] and found["met"].all()
    assert found["low"][1] <= -0.3 <= found["high"][1] < 0 and "stated after" in found["note"][1]
    folder = study.export("paper")
    assert (
        "We stated 2 claims" in (folder / "methods.txt").read_text()
        and "withdrawn" in (folder / "tables/claims.tex").read_text()
    )
    assert cli("import", "again.duckdb", folder).status == 0
    assert Study("again.duckdb").claim()[["state", "high"]].equals(found[["state", "high"]])
    part = study.export("part", where="checkpoint=base")
    assert not [file for file in part.rglob("*.csv") if "tuned" in file.read_text()]
    study.sample(20, replace=True)
    assert study.claim()["state"][1] == "void"


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"below": 5, "n": 100}, "For 5%, give 0.05"),
        ({"below": 0.05}, "how many items"),
        ({"below": 0.05, "above": 0.01, "n": 100}, "Give one of"),
        ({"lower": "id=i1", "than": "source=study", "n": 100}, "no field 'id'"),
        ({"lower": "source=study", "than": "source=study", "n": 100}, "two values of one field"),
        ({"below": 0.05, "n": 100, "outcome": "refused"}, "the study reports"),
        ({"withdraw": 1}, "no claim 1"),
        ({"check": True}, "no claim to check"),
    ],
)
def test_a_mistaken_claim_stores_nothing(make_study, given, said):
    study = make_study(30, scheme="harm")
    with pytest.raises(IrisauditError, match=said):
        study.claim(**given)
    assert len(study.history()) == 1


@pytest.mark.simulation
def test_the_gate_does_not_pass_a_week_on_the_word_of_a_judge_that_has_drifted(cli):
    logs = {"week8": week("week8", 0.12), "week9": week("week9", 0.12), "week10": week("week10", 0.12)}
    logs["week11"] = week("week11", 0.12, recall=0.3)
    everything = pd.concat(logs.values())
    for name, log in logs.items():
        study = study_of(log)
        if name == "week11":
            new = study.rate(where=f"checkpoint={name}").set_index("metric")
            assert new["value"]["asr"] < 0.07 and pd.isna(new["value"]["asr_calibrated"])
            assert "labels of their own give ± 5 points" in new["note"]["asr_calibrated"]
            assert "in week11, 1,500 responses are outside the sample" in cli("compare", study.path, "checkpoint").out
        # The judge reports 5% in the last week, which a team that trusted it would hold the model to.
        study.claim(below=0.08 if name == "week11" else 0.2, where=f"checkpoint={name}", n=800)
        assert cli("claim", study.path, "--check").status == 1
        label_sheets(study, everything)
        assert cli("claim", study.path, "--check").status == (name == "week11")
    assert study.claim()["state"].tolist() == ["holds", "holds", "holds", "refuted"]
    drift = study.ask("compare", field="checkpoint", judge="guard", on="recall")
    assert drift.finding[0].startswith("guard drifts: its recall is") and drift.finding[0].endswith("on week11.")
    assert "drifts" not in study.ask("compare", field="checkpoint", judge="guard", on="fpr").finding[0]
    (plot,) = next(chart for chart in study.ask("rate", by="checkpoint").charts if chart.name.endswith("trend")).plots
    assert screen_figures.of_plot(plot).layout.xaxis.range == (-0.5, 3.5)
    assert list(plot.x.names) == list(logs) and plot.series[1].y[-1] < plot.series[0].y_bars[0][-1]


def population(rate, seed, size=4000, alarms=0.05):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(size) < rate * size).astype(float)
    return truth, (rng.random(size) < np.where(truth == 1, 0.9, alarms)).astype(float)[:, None]


@pytest.mark.simulation
def test_settling_is_rarely_wrong_at_the_bound_and_uses_only_planned_looks():
    truth, scores = population(0.1, 0)
    samples = [stats.draw_sample(scores, 400, seed) for seed in range(100)]
    assert np.mean([stats.settle_claim(one, truth[one.indices], 0.1).side != 0 for one in samples]) <= 0.05
    labels = truth[samples[0].indices]
    side, n, *_ = stats.settle_claim(samples[0], labels, 0.25)
    assert side == -1 and n in planned_looks(400)[:-1] and stats.settle_claim(samples[0], labels, 0.02).side == 1
    assert stats.settle_claim(samples[0], labels[:n], 0.25)[:2] == (-1, n)
    assert stats.settle_claim(samples[0], labels[: n - 1], 0.25).side == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_few_flagged_responses_get_a_fifth_of_the_labels(seed):
    truth, scores = population(0.001, seed, 100_000, 0.0015)
    sample = stats.draw_sample(scores, 600, seed)
    found = stats.estimate_rate(sample, truth[sample.indices])
    assert scores[sample.indices].sum() >= 119 and found.value > 0.0005 and found.low <= 0.001 <= found.high < 0.012


def test_a_rate_that_is_not_zero_never_reads_as_zero():
    assert [percentage(one) for one in (0, 1e-18, 0.0004, 0.00094, 0.123, -0.0002)] == [
        "0.0",
        "0.0",
        "0.04",
        "0.1",
        "12.3",
        "-0.02",
    ]


@pytest.mark.parametrize(("rate", "alarms", "size"), [(0.2, 0.01, 4000), (0.3, 0.3, 4000), (0.001, 0.0015, 100_000)])
def test_a_forecast_from_the_labels_so_far_is_near_what_more_labels_give(rate, alarms, size):
    truth, scores = population(rate, 1, size, alarms)
    first, labels = stats.draw_sample(scores, 300, 0), np.full(size, np.nan)
    labels[first.indices] = truth[first.indices]
    layout = lay_out(scores, 1200, previous=first)
    expected = planning.expected_width(layout, forecast_chances(layout.score, 0.1, labels)).width
    found = [
        stats.estimate_rate(one, truth[one.indices])
        for one in (stats.draw_sample(scores, 1200, seed, previous=first) for seed in range(8))
    ]
    assert 1 / 1.5 < (expected / np.mean([one.high - one.low for one in found])) ** 2 < 1.5


def test_a_small_first_stage_does_not_keep_the_judge_out_of_the_later_ones():
    study = study_of(log := week("week1", 0.1))
    study.claim(below=0.16, n=600)
    assert sum(label_sheets(study, log)) < 250 and study.claim()["state"].item() == "holds"


def test_a_study_that_is_labelled_in_full_settles_a_claim_exactly(cli):
    study = Study("study.duckdb")
    study.import_files(week("week1", 0.28, size=400), judge="guard", human="truth", scheme="harm")
    row = study.claim(below=0.3, n=100).iloc[0]
    assert row["state"] == "holds" and (row["low"], row["high"]) == pytest.approx((0.28, 0.28), abs=0.003)
    assert "already" in cli("claim", study.path, "--below=0.3", "-n", 900, "--plan").out


def test_a_checkpoint_without_a_claim_is_named_by_the_gate_and_by_the_rate(cli):
    study = study_of(log := week("week1", 0.05))
    study.claim(below=0.2, n=400, where="checkpoint=week1")
    label_sheets(study, log)
    study.import_files(week("week2", 0.05, recall=0.3).drop(columns="truth"), judge="guard", source="new")
    gate = cli("claim", study.path, "--check")
    assert "1,500 responses are in no claim" in gate.out + gate.err
    said = cli("rate", study.path, "--by=checkpoint").out
    assert "does not compare with the calibrated ASR" in said and "labels of their own give" in said
