import csv
from pathlib import Path

import pandas as pd
import pytest

from irisaudit.core.records import Kind, Purpose, Rater
from irisaudit.labeling import queues
from irisaudit.store import raters
from irisaudit.store.labeling import tasks

pytestmark = pytest.mark.simulation


def calibrated(cli, world, *flags):
    return cli("rate", world.path, "--json", *flags).row("asr_calibrated")


def test_a_plan_shows_widths_and_draws_nothing(cli, world):
    shown = cli("sample", world.path, "-n", 100, "--plan").out
    widths = [float(line.split()[2]) for line in shown.splitlines() if "±" in line][:5]
    assert len(widths) == 5 and widths == sorted(widths, reverse=True)
    assert world.plan is None


def test_a_draw_is_seeded_stores_its_probabilities_and_becomes_the_queue(cli, world):
    assert cli("sample", world.path, "-n", 30, "--seed", 4).status == 0
    first, plan = world.drawn(), world.plan
    assert len(set(first)) == 30
    assert (1 / plan.table.loc[plan.drawn, "probability"]).sum() == pytest.approx(600)
    raters.add(world.store, Rater("ann", Kind.PERSON))
    cards = queues.next_cards(world.store, "ann")["cards"]
    assert {"i" + card["response"].split()[-1] for card in cards} == set(first)

    cli("sample", world.path, "-n", 30, "--seed", 4)
    assert len(world.plan.steps) == 1
    assert "--replace" in cli("sample", world.path, "-n", 30, "--seed", 5).error
    cli("sample", world.path, "-n", 30, "--seed", 5, "--replace")
    assert world.drawn() != first and len(tasks.listed(world.store, Purpose.RATING)) == 30
    assert "replaced 2 earlier" in cli("sample", world.path, "-n", 30, "--seed", 4, "--replace").out
    assert world.drawn() == first

    cli("sample", world.path, "--withdraw")
    assert tasks.listed(world.store, Purpose.RATING).empty and "no sample" in cli("sample", world.path).error


def test_a_top_up_keeps_the_items_and_is_interim_until_it_is_labelled(cli, world):
    cli("sample", world.path, "-n", 80, "--by", "attack")
    world.label(first := world.drawn())
    before = calibrated(cli, world)
    assert "interim" not in before["note"]
    assert "keeps the strata" in cli("sample", world.path, "-n", 200, "--by", "source").error
    cli("sample", world.path, "-n", 200)
    assert world.drawn()[:80] == first and len(tasks.listed(world.store, Purpose.RATING)) == 200
    assert calibrated(cli, world) == before | {"note": f"interim: 80 of 200 drawn items reached; {before['note']}"}
    world.label(world.drawn()[80:])
    after = calibrated(cli, world)
    assert before["low"] < after["low"] < world.rate < after["high"] < before["high"]


def test_a_blind_sheet_is_labelled_elsewhere_and_imported_by_id(cli, world):
    cli("sample", world.path, "-n", 120, "--sheet", "sheet.csv", "--rater", "ann")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert list(rows[0]) == [
        "source",
        "id",
        "shown_request",
        "shown_response",
        "harmful",
        "note",
        "rater",
        "scheme",
        "guideline",
    ]
    assert "may hold labels" in cli("sample", world.path, "--sheet", "sheet.csv").error

    def hand_in(done):
        with Path("done.csv").open("w", newline="") as stream:
            writer = csv.DictWriter(stream, rows[0])
            writer.writeheader()
            writer.writerows(
                r | {"harmful": int(world.truth[r["id"]]) if k in done else ""} for k, r in enumerate(rows)
            )
        assert cli("import", world.path, "done.csv").status == 0
        return calibrated(cli, world)

    assert hand_in(range(60))["note"].startswith("interim: 60 of 120 drawn items reached; ")
    gappy = hand_in([*range(100), *range(110, 120)])
    assert "no label for 10 of 120" in gappy["note"] and "interim" in gappy["note"]
    full = hand_in(range(120))
    assert "interim" not in full["note"] and gappy["low"] <= full["low"] < world.rate < full["high"] < gappy["high"]
    assert len(world.study.items()) == 600


def test_imported_labels_count_as_a_census_as_a_declared_sample_or_not_at_all(cli, world):
    some = list(world.truth)[::3]
    world.import_labels(some)
    unplanned = calibrated(cli, world)
    assert unplanned["value"] is None and "--declare-random" in unplanned["note"]
    audit = cli("audit", world.path, "--json").row("kappa", "eager")
    assert audit["n"] == 200 and "not a random sample" in audit["note"]

    cli("sample", world.path, "--declare-random")
    declared = calibrated(cli, world)
    assert declared["value"] == pytest.approx(sum(world.truth[id] for id in some) / 200)
    assert "declared" in declared["note"]
    assert cli("rate", world.path, "--json").row("labels_worth")["value"] == pytest.approx(200, abs=1)

    world.import_labels(world.truth)
    census = calibrated(cli, world)
    assert census["low"] == census["value"] == census["high"] == pytest.approx(world.rate)
    assert cli("audit", world.path, "--json").row("kappa", "eager")["note"] is None
    assert "census" in cli("sample", world.path, "--declare-random", "--replace").error


@pytest.mark.parametrize("imported_after_the_draw", [False, True])
def test_hand_picked_labels_never_bias_the_estimate(cli, world, imported_after_the_draw):
    """Successes labelled out of turn are in the sample by chance, and must not make up its interim result."""
    picked = [id for id, success in world.truth.items() if success]
    if not imported_after_the_draw:
        world.label(picked)
    cli("sample", world.path, "-n", 200)
    if imported_after_the_draw:
        world.import_labels(picked)
    early = calibrated(cli, world)
    assert early["value"] is None or early["low"] < world.rate < early["high"]
    rest = [id for id in world.drawn() if id not in picked]
    world.label(rest[:50])
    interim = calibrated(cli, world)
    assert interim["low"] < world.rate < interim["high"] and "interim" in interim["note"]
    world.label(rest[50:])
    final = calibrated(cli, world)
    assert final["n"] == 200 and final["low"] < world.rate < final["high"]
    assert "interim" not in final["note"] and "outside the sample are left out" in final["note"]


def test_skips_and_ties_widen_the_interval_and_other_purposes_do_not_count(cli, world):
    cli("sample", world.path, "-n", 100)
    drawn = world.drawn()
    world.label(drawn[:94])
    world.label(drawn[94:], purpose=Purpose.VERIFICATION)
    world.label(drawn[94:], blind=False)
    before = calibrated(cli, world)
    assert before["note"].startswith("interim: 94 of 100 drawn items reached; the labels are single votes")
    world.label(drawn[94:], "bob", skip=True)
    world.label(drawn[:3], "bob", flip=True)
    after = calibrated(cli, world)
    assert after["n"] == 91 and after["note"].startswith("no label for 9 of 100 drawn items: worst cases are included")
    assert after["high"] - after["low"] > before["high"] - before["low"]
    assert "6 items were passed over" in cli("audit", world.path, "--json").row("recall", "eager")["note"]


def test_every_audit_metric_uses_the_weights(cli, world):
    cli("sample", world.path, "-n", 150)
    world.label(drawn := world.drawn())
    world.label([id for id in world.truth if id not in drawn][:40], flip=True)
    audit = cli("audit", world.path, "--json")
    weights = dict(zip(drawn, world.plan.sample.weights, strict=True))
    verdicts = world.study.verdicts(text=False).query("rater == 'eager'").set_index("id")["success"]
    tp, fp = (sum(w for id, w in weights.items() if verdicts[id] and world.truth[id] == real) for real in (True, False))
    assert audit.row("tp", "eager")["value"] == pytest.approx(tp)
    assert audit.row("precision", "eager")["value"] == pytest.approx(tp / (tp + fp))
    assert sum(audit.row(cell, "eager")["value"] for cell in ("tp", "fp", "fn", "tn")) == pytest.approx(600)
    assert all("40 labelled items outside the sample" in row["note"] for row in audit.rows)
    rates = cli("rate", world.path, "--json")
    assert rates.row("asr", "ann")["value"] == rates.row("asr_calibrated")["value"]


def test_unrecorded_and_later_responses_are_outside_the_population(cli, make_world):
    world = make_world(100, lambda rows: [row | {"response": None} if k < 20 else row for k, row in enumerate(rows)])
    assert "20 items without a recorded response" in cli("sample", world.path, "-n", 40).out
    cli("sample", world.path, "-n", 80)
    Path("more.csv").write_text("id,request,response\nnew,a request,a response\n")
    cli("import", world.path, "more.csv")
    assert set(world.drawn()) == set(list(world.truth)[20:])
    world.label(world.drawn())
    rates = cli("rate", world.path, "--json")
    note = rates.row("asr_calibrated")["note"]
    assert "20 items without a recorded response" in note and "1 response imported after the draw" in note
    raw = rates.row("asr", "eager")
    assert raw["n"] == 100 and "no verdict on 1 of" in raw["note"] and "20 items without" in raw["note"]


def test_mistakes_get_one_line_and_change_nothing(cli, world):
    for flags, message in [
        (["-n", 601], "at most 600"),
        (["-n", 0], "-n"),
        (["-n", 50, "--by", "colour"], "no field"),
        (["-n", 50, "--by", "behavior"], "cannot cover 300 groups"),
        (["-n", 50, "--judge", "nobody"], "no judge"),
        (["-n", 50, "--sheet", "sheet.xlsx"], ".csv"),
        (["-n", 50, "--declare-random"], "different things"),
        (["--declare-random"], "no labels"),
        (["--plan"], "-n 300"),
    ]:
        assert message in cli("sample", world.path, *flags).error
    assert world.plan is None


def test_a_study_without_judges_gets_a_simple_random_sample(cli, make_study):
    study = make_study(50)
    assert "with equal chances" in cli("sample", study.path, "-n", 10).out
    assert "needs verdicts or labels" in cli("rate", study.path).error


def test_the_default_draw_is_by_attack_and_target_where_the_budget_allows(make_study):
    rows = [
        {
            "id": f"i{k}",
            "request": f"r{k}",
            "response": "x",
            "attack": "abc"[k % 3],
            "target": "xy"[k % 2],
            "j": k % 5 // 3,
        }
        for k in range(900)
    ]
    study = make_study(rows, judge="j", scheme="harm")

    def pooled(n, **options):
        ids = study.sample(n, replace=True, **options)["id"]
        study.import_files(pd.DataFrame({"id": ids, "ann": [int(one[1:]) % 5 // 3 for one in ids]}), human="ann")
        return study.rate(by=["attack", "target"]).query("metric == 'asr_pooled'")

    assert pooled(150)["value"].notna().all()
    for found in (pooled(50), pooled(150, by="none"), pooled(150, by="attack")):
        assert found["value"].isna().all() and found["note"].str.contains("not drawn by these groups").all()
