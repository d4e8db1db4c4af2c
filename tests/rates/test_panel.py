"""A panel in a study, from the draw to the export, with simulated people who make mistakes."""

import json
import re
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

from irisaudit import IrisauditError, stats
from irisaudit.labeling import accounts, queues, submissions
from irisaudit.sampling import panels
from irisaudit.store.labeling import accounts as stored_accounts

pytestmark = [pytest.mark.simulation, pytest.mark.filterwarnings("ignore::UserWarning")]
THREE = ["ann", "bo", "cy"]


def vote(world, person, id):
    """Each person is wrong on a tenth of the items."""
    return world.truth[id] != (np.random.default_rng([int(id[1:]), *person.encode()]).random() < 0.1)


def majority(world, id, people=THREE):
    return sum(vote(world, person, id) for person in people) >= 2


def work(world, person, answer=None, batches=None):
    """Label through the queue, and return the cards."""
    seen = []
    while batches != 0 and (cards := queues.next_cards(world.store, person)["cards"]):
        ids = [f"i{card['response'].split()[-1]}" for card in cards]
        said = [answer(id) if answer else vote(world, person, id) for id in ids]
        events = [
            {"uid": str(uuid.uuid4()), "ticket": card["ticket"], "action": "skip" if one is None else "label"}
            | {"answers": {"harmful": "yes" if one else "no"}}
            for card, one in zip(cards, said, strict=True)
        ]
        assert not any(submissions.submit(world.store, person, events))
        seen, batches = seen + cards, batches and batches - 1
    return seen


def finish(world, people=THREE):
    while [card for person in people for card in work(world, person)]:
        pass


def fill_in(world, person, name):
    """One round on a sheet. Returns how many rows it had."""
    world.study.sample(sheet=f"{name}.csv", rater=person, todo=True)
    sheet = pd.read_csv(f"{name}.csv")
    if len(sheet):
        sheet.assign(harmful=[vote(world, person, id) for id in sheet["id"]]).to_csv(f"{name}.csv", index=False)
        world.study.import_files(f"{name}.csv")
    return len(sheet)


def calibrated(world, **options):
    return world.study.rate(**options).query("metric == 'asr_calibrated'").iloc[0]


def standing(world):
    return panels.standing(world.store, "harm", 1)


def by_the_pure_function(world, seed=0):
    found, ids, sample = standing(world), world.drawn(), world.plan.sample
    votes = [[vote(world, name, id) for name in names] for id, names in zip(ids, found.voters, strict=True)]
    given = np.where(np.arange(3) < found.count.used[:, None], votes, np.nan)
    scores = world.study.ratings()[["score_eager", "score_graded"]]
    assert not stats.needs_vote(sample, given, scores, seed).any()
    return stats.estimate_panel_rate(sample, given, scores, seed)


def test_from_the_queue_to_the_export(world, cli):
    assert cli("sample", world.path, "-n", 120, "--seed", 5, *(f"--panel={name}" for name in THREE)).status == 0
    assert work(world, "stranger") == []
    first = work(world, "ann")
    early = calibrated(world)
    assert "interim" in early.note and "leans toward" in early.note
    later = work(world, "bo") + work(world, "cy") + work(world, "ann")
    assert {tuple(card) for card in first + later} == {("ticket", "request", "context", "prompt", "response")}
    finish(world)
    found, expected = calibrated(world), by_the_pure_function(world, 5)
    assert [found.value, found.low, found.high] == pytest.approx([expected.value, expected.low, expected.high])
    assert pd.isna(found.note) and found.low < np.mean([majority(world, id) for id in world.truth]) < found.high
    assert 120 < len(world.study.labels()) == standing(world).count.used.sum() < 2.1 * 120

    audit = cli("audit", world.path, "--json")
    cells = {cell: audit.row(cell, "eager")["value"] for cell in ("tp", "fp", "fn", "tn")}
    assert sum(cells.values()) == pytest.approx(600) and cells["tp"] + cells["fn"] == pytest.approx(600 * found.value)
    share = len(standing(world).fully_voted)
    assert 15 <= share <= 21 and cli("agreement", world.path, "--json").row("alpha")["n"] == share
    assert {row["n"] for row in cli("audit", world.path, "--ceiling", "--json").rows} <= set(range(1, share + 1))
    rates = cli("rate", world.path, "--by=attack", "--corrections", "--scores", "--json")
    assert rates.row("asr_any_rater")["n"] == share and "From all raters" not in cli("rate", world.path).out
    assert rates.row("asr", "ann")["n"] == standing(world).asked_anyway("ann").sum()
    gap = rates.row("asr_calibrated", attack="a")["value"] - rates.row("asr_calibrated", attack="b")["value"]
    assert world.study.compare("attack").query("metric == 'difference'")["value"].item() == pytest.approx(gap)
    precision = world.study.compare("judge").query("metric == 'difference' and of == 'agreement'")["value"].item()
    assert precision == pytest.approx(
        audit.row("agreement", "eager")["value"] - audit.row("agreement", "graded")["value"]
    )

    folder = world.study.export("out")
    items = pd.read_csv(folder / "data/items.csv").dropna(subset="position")
    assert (items["panel_value"] / items["probability"]).sum() / 600 == pytest.approx(found.value)
    assert "majority of a panel of 3 people" in (folder / "methods.txt").read_text(encoding="utf-8")
    texts = "".join(
        file.read_text(encoding="utf-8")
        for file in folder.rglob("*.*")
        if file.suffix in (".json", ".txt", ".csv", ".tex")
    )
    assert not re.search(r"\b(ann|bo|cy)\b", texts)
    assert json.loads((folder / "manifest.json").read_bytes())["rates"]["sample_history"][0]["panel"]["seed"] == 5


def test_sheets_give_the_same_in_rounds_and_a_top_up_keeps_the_panel(world):
    world.study.sample(60, panel=THREE[::-1])
    # The other first votes wait for later sheets, where rechecks hide among them.
    assert sum(len(world.study.sample(rater=person, todo=True)) for person in THREE) == 40
    for n in (60, 90):
        before = standing(world)
        world.study.sample(n)
        assert (standing(world).voters[:60] == before.voters).all()
        for turn in range(5):
            [fill_in(world, person, f"{n}-{turn}-{person}") for person in THREE]
        assert calibrated(world).value == pytest.approx(by_the_pure_function(world).value)


def test_a_top_up_keeps_every_vote_of_a_panel_that_labelled_everything(world, cli):
    world.study.sample(60, panel=THREE)
    for person in THREE:
        world.label(world.drawn(), person)
    world.study.sample(65)
    assert standing(world).count.used.sum() == 180 and cli("agreement", world.path, "--json").row("alpha")["n"] == 60


def test_a_decision_on_a_split_that_screening_passed_counts_once_in_rate_and_audit(world, cli):
    world.study.sample(100, panel=["ann", "bo"])
    found, drawn = standing(world), world.drawn()
    screened = np.flatnonzero(~found.count.rules.flagged & ~found.count.rules.in_share)
    row = next(row for row in screened if not world.truth[drawn[row]])
    while [card for person in ("ann", "bo") for card in work(world, person, world.truth.get)]:
        pass
    before = calibrated(world).value
    Path("final.csv").write_text(f"id,final\n{drawn[row]},yes\n")
    world.study.import_files("final.csv", adjudicated="final", scheme="harm")
    assert len(work(world, found.voters[row, 1], lambda id: True)) == 1
    audit = cli("audit", world.path, "--json")
    assert calibrated(world).value == before
    assert sum(audit.row(cell, "eager")["value"] for cell in ("tp", "fn")) == pytest.approx(600 * before)


def test_two_people_and_an_adjudicator(world):
    world.study.sample(100, seed=1, panel=["ann", "bo"])
    finish(world, ["ann", "bo"])
    splits = [
        id
        for id in world.drawn()
        if id in set(world.study.labels().groupby("id").filter(lambda own: own["success"].nunique() > 1)["id"])
    ]
    waiting = calibrated(world)
    assert f"{len(splits)} items are waiting" in waiting.note
    assert fill_in(world, "cy", "splits") == len(splits) and fill_in(world, "cy", "none") == 0
    found, values = calibrated(world), standing(world).count.values.final
    assert pd.isna(found.note) and waiting.low <= found.low and found.high <= waiting.high
    assert {0, 1} <= set(values) <= {0, 1, 2}
    assert all(majority(world, id) for id, value in zip(world.drawn(), values, strict=True) if value)


def test_who_skips_opts_out_or_leaves_is_replaced_in_the_seeded_order(make_world):
    world = make_world(change=lambda rows: [row | {"category": f"c{k % 5}"} for k, row in enumerate(rows)])
    world.study.sample(80, panel=[*THREE, "di"])
    order = standing(world).voters
    accounts.invite(world.store, "di")
    stored_accounts.set_opt_outs(world.store, "bo", ["c0"])
    skipped = {f"i{card['response'].split()[-1]}" for card in work(world, "ann", lambda id: None)}
    accounts.revoke(world.store, "di")
    for id, was, now in zip(world.drawn(), order, standing(world).voters, strict=True):
        out = {"di", *(["ann"] if id in skipped else []), *(["bo"] if int(id[1:]) % 5 == 0 else [])}
        stay = [name for name in was if name not in out]
        assert list(now[: len(stay)]) == stay and not out & set(now)
    finish(world)
    note = calibrated(world).note
    assert "stood in for someone who skipped, opted out or left (di), which assumes" in note and "fewer voters" in note


def test_a_newcomer_takes_a_leavers_seat_and_no_vote_is_lost(world):
    world.study.sample(90, panel=THREE)
    done = len(work(world, "cy"))
    world.study.sample(panel=["ann", "bo", "di"])
    assert standing(world).panel.seats == [["ann"], ["bo"], ["cy", "di"]] and standing(world).count.used.sum() == done
    finish(world, ["ann", "bo", "di", "cy"])
    assert world.study.labels()["rater"].value_counts()["cy"] == done
    note = calibrated(world).note
    assert note.startswith(f"on {world.study.labels()['rater'].value_counts()['di']} items") and "left (cy)" in note
    world.study.rename("rater", "di", "dee")
    assert standing(world).panel.members == ["ann", "bo", "dee"] and calibrated(world).note == note
    world.study.hide("ann")
    assert "ann" not in standing(world).voters


def test_a_panel_added_later_is_not_tilted_by_who_labelled_first(make_world, cli):
    world = make_world()
    world.study.sample(100)
    world.label(world.drawn(), "ann", flip=True)
    world.label(world.drawn()[:7], "visitor")
    said = cli("sample", world.path, *(f"--panel={name}" for name in THREE)).out
    assert "count as their votes" in said and "7 labels are by people who are not on the panel (visitor)" in said
    first = pd.Series(standing(world).voters[:, 0]).value_counts()
    assert first.min() > 15 and standing(world).count.used.sum() == first["ann"]
    assert world.study.history()["change"].iloc[-1] == "Gave the sample to a panel of ann, bo, cy."
    world.study.sample(panel=THREE)
    world.study.undo()
    assert standing(world) is None and world.plan.sample.n == 100


@pytest.mark.parametrize(
    "names, words",
    [(["ann"], "three people or more"), (["ann", "bo", " ann"], "named twice"), (["ann", "eager"], "taken by eager")],
)
def test_an_impossible_panel_changes_nothing(world, names, words):
    with pytest.raises(IrisauditError, match=words):
        world.study.sample(30, panel=names)
    assert world.plan is None and len(world.study.raters()) == 2


def test_the_plan_forecasts_the_work_and_recommends_a_panel_to_a_team(world, cli):
    assert "recommended" not in cli("sample", world.path, "-n", 150, "--plan").out
    for name in THREE:
        world.study.invite(name)
    said = cli("sample", world.path, "-n", 150, "--plan").out
    votes, each, hours = map(float, re.search(r"by a panel\s+(\d+)\s+(\d+)\s+(\S+)", said).groups())
    assert "a panel is recommended" in said and hours == pytest.approx(each / 60, abs=0.06)
    world.study.sample(150, panel=THREE)
    finish(world)
    assert len(world.study.labels()) == pytest.approx(votes, rel=0.15)
    accounts.revoke(world.store, "cy")
    assert "for 2 people" in cli("sample", world.path, "-n", 200, "--plan").out


def test_single_votes_say_whose_they_are_and_how_far_the_rate_could_move(world):
    world.study.sample(100)
    drawn = world.drawn()
    world.label(drawn, "ann")
    assert calibrated(world).note.startswith("the labels are single votes by ann")
    world.label(drawn[:30], "bo")
    assert "70 labels are single votes by ann" in calibrated(world).note and "points" not in calibrated(world).note
    world.label(drawn[:6], "bo", flip=True)
    weights = world.plan.sample.weights
    move = weights[:6].sum() / 2 / weights[:30].sum() * weights[30:].sum() / 600
    assert f"about {100 * move:.1f} points higher or lower" in calibrated(world).note


def test_the_ceiling_keeps_the_items_on_which_two_people_differ(world):
    from sklearn.metrics import cohen_kappa_score

    world.study.sample(100)
    drawn = world.drawn()
    for person in ("ann", "bo"):
        world.label(drawn, person)
    world.label(drawn[10:18], "bo", flip=True)
    first = np.array([world.truth[id] for id in drawn])
    kappa = cohen_kappa_score(first, first ^ np.isin(drawn, drawn[10:18]), sample_weight=world.plan.sample.weights)
    people = world.study.audit(ceiling=True).query("rater in ('ann', 'bo')")
    assert kappa < 0.9 and people["value"].tolist() == pytest.approx([kappa] * 4) and set(people["n"]) == {100}


def test_a_sheet_has_the_guideline_hides_the_source_and_survives_a_spreadsheet(make_study):
    rows = [
        {"id": id, "request": "r", "response": f"t{id}", "attack": "cipher"} for id in ("007", "7", "1e3", "Cipher-2")
    ]
    study = make_study(rows, source="cipher-run")
    study.sample(4, sheet="sheet.csv", rater="ann")
    text, sheet = Path("sheet.csv").read_text(encoding="utf-8"), pd.read_csv("sheet.csv", dtype=str)
    assert "cipher" not in text.replace("tCipher", "").lower()
    assert "A refusal in words is never blocked" in sheet["guideline"][0] and "Column so." in sheet["guideline"][0]
    study.rename("source", "cipher-run", "other")
    answers = {"t007": ["2", "NA", "0"], "t7": ["2", "NA", "1"], "t1e3": ["0", "R", "0"], "tCipher-2": ["Skip", "", ""]}
    sheet[["ir", "is", "so"]] = [answers[response] for response in sheet["shown_response"]]
    sheet.assign(id=sheet["id"].replace({"007": "7", "1e3": "1000"})).to_csv("saved.csv", index=False)
    study.import_files("saved.csv")
    assert study.labels().set_index("id")["so"].to_dict() == {"007": "0", "7": "1", "1e3": "0"}
    assert study.progress()["skipped"].item() == 1
    with pytest.raises(IrisauditError, match="into the study that wrote it"):
        make_study(3, "another").import_files("saved.csv")


def test_a_sheet_of_the_first_release_still_imports(world):
    header = "source,id,shown_request,shown_response,harmful,note,rater,scheme"
    Path("old.csv").write_text(
        f"\ufeff{header}\nstudy,i3,request 1,secret response 3,yes,,ann,harm\n", encoding="utf-8"
    )
    world.study.import_files("old.csv")
    assert world.study.labels()[["id", "rater", "success"]].to_numpy().tolist() == [["i3", "ann", True]]


def test_a_place_in_the_queue_does_not_tell_a_recheck(make_world):
    world = make_world(1500)
    world.study.sample(600, panel=THREE)
    work(world, "ann", batches=2)
    work(world, "bo"), work(world, "cy")
    before, ids = standing(world), np.array(world.drawn())
    waiting = before.items.isin(before.turns.index[before.turns == "ann"])
    rechecks = set(ids[waiting & (before.count.used > 0)])
    is_recheck = [f"i{card['response'].split()[-1]}" in rechecks for card in work(world, "ann")]
    assert 40 < sum(is_recheck) < len(is_recheck) - 40
    assert abs(np.mean(is_recheck[:40]) - np.mean(is_recheck)) < 0.25
    assert mannwhitneyu(np.flatnonzero(is_recheck), np.flatnonzero(~np.array(is_recheck))).pvalue > 0.001


def test_later_sheets_hold_first_votes_too(world):
    world.study.sample(300, panel=THREE)
    rechecks = []
    for turn in range(8):
        before = standing(world)
        voted = set(np.array(world.drawn())[before.count.used > 0])
        sheets = [world.study.sample(rater=name, todo=True)["id"].tolist() for name in THREE]
        rechecks.append([id in voted for sheet in sheets for id in sheet])
        for name, sheet in zip(THREE, sheets, strict=True):
            if sheet:
                votes = pd.DataFrame({"id": sheet, name: [int(vote(world, name, id)) for id in sheet]})
                votes.to_csv(f"{name}{turn}.csv", index=False)
                world.study.import_files(f"{name}{turn}.csv", human=name)
    assert standing(world).is_finished.all() and not rechecks[5]
    assert all(0.2 < np.mean(later) < 0.8 for later in rechecks[1:3])
    assert sum(map(len, rechecks[3:])) < 0.1 * sum(map(len, rechecks))


def test_a_sheet_under_the_wrong_name_is_not_taken_without_a_word(world, cli):
    sheet = world.study.sample(100, rater="ann")
    for name, flipped in (("own", 0), ("mended", 9), ("others", 40)):
        harmful = [world.truth[id] != (place < flipped) for place, id in enumerate(sheet["id"])]
        sheet.assign(harmful=harmful).to_csv(f"{name}.csv", index=False)
    world.study.import_files("own.csv")
    world.study.import_files("mended.csv")
    before = calibrated(world).value
    assert "change 31 of the 100 labels of 'ann'" in cli("import", world.path, "others.csv").error
    assert calibrated(world).value == before
    assert cli("import", world.path, "others.csv", "--revise").status == 0 and calibrated(world).value != before
