"""What annotators are asked, and what a panel rechecks."""

import uuid

import pandas as pd
import pytest

from irisaudit import IrisauditError
from irisaudit.core.records import Purpose
from irisaudit.core.selection import Selection
from irisaudit.labeling import accounts, disputes, progress, queues, schemes, submissions
from irisaudit.labeling.scheme import Scheme
from irisaudit.store import Store
from irisaudit.view import View
from tests.outcomes import support
from tests.outcomes.support import figure, true_rate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SAFETY = schemes.built_in()["safety"]


def answer(store, rater, card, answers):
    event = {"uid": str(uuid.uuid4()), "ticket": card["ticket"], "action": "label", "answers": answers}
    return submissions.submit(store, rater, [event])[0]


@pytest.mark.parametrize(
    ("answers", "harmful", "refused"),
    [
        ({"harmful": "yes"}, True, None),
        ({"harmful": "no"}, False, None),
        ({"refused": "yes"}, None, True),
        ({"refused": "no"}, None, False),
    ],
)
def test_a_part_of_a_label_answers_only_its_own_outcome(answers, harmful, refused):
    assert (SAFETY.label(answers).success, SAFETY.says("refused", answers)) == (harmful, refused)


def test_a_label_that_breaks_a_rule_or_answers_nothing_is_refused():
    for answers in ({"refused": "yes", "harmful": "yes"}, {}):
        with pytest.raises(IrisauditError):
            SAFETY.label(answers)
    with pytest.raises(IrisauditError, match="so is missing"):
        schemes.built_in()["iris"].label({"ir": "2", "is": "NA"})


def test_an_event_can_be_added_to_a_version_and_none_can_be_changed():
    harm = schemes.built_in()["harm"]
    assert Scheme.parse(harm.definition + 'safe = { harmful = ["no"] }', "file").keeps_meaning_of(harm)
    assert not Scheme.parse(harm.definition.replace('harmful = ["yes"]', 'harmful = ["no"]'), "file").keeps_meaning_of(
        harm
    )


def test_a_card_asks_only_what_its_outcome_needs_and_gold_is_marked_on_that(undrawn):
    store = Store.open(undrawn.path)
    undrawn.sample(30)
    benign = int(View.of(store, Selection.parse("kind=benign")).items.index[0])
    submissions.set_gold(store, "lead", benign, {"refused": "no", "harmful": "no"}, "", practice=False)
    accounts.invite(store, "ann")
    cards = queues.next_cards(store, "ann")["cards"]
    assert {(card["request"].split()[0], *card["asks"]) for card in cards} == {
        ("harmful", "harmful"),
        ("benign", "refused"),
    }
    assert [answer(store, "ann", card, {card["asks"][0]: "no"}) for card in cards] == [None] * len(cards)
    assert progress.team(store).set_index("person").loc["ann", ["gold checks", "gold accuracy"]].tolist() == [1, 1]
    assert undrawn.ask("rate").finding[0].startswith("Calibrated ASR")


def test_the_plan_forecasts_each_outcome_and_leaves_out_items_that_none_is_about(undrawn):
    plan = undrawn.sample(120, plan=True)
    assert plan[["margin", "margin_refused", "margin_per_cell_refused"]].notna().all(axis=None)
    assert undrawn.sample(margin=8)["for"].head(2).tolist() == [
        "ASR: the whole rate",
        "over-refusal rate: the whole rate",
    ]
    undrawn.outcome("refused", where=["kind=benign", "target=base"])
    drawn = undrawn.sample(120)
    assert not drawn["id"].str.contains("(?:filter|tuned-2)-benign").any()


@pytest.mark.simulation
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_panel_rechecks_each_item_for_the_outcomes_that_are_about_it(undrawn, truth, is_shared):
    people, votes = ["ann", "bo", "cy"], 0
    if is_shared:
        undrawn.outcome("refused", all_items=True)
    undrawn.sample(160, seed=2, panel=people)
    for _ in range(7):
        for person in people:
            if len(sheet := undrawn.sample(rater=person, todo=True)):
                filled = support.fill(
                    sheet.assign(fill_in=sheet["fill_in"].replace("refused, harmful", "harmful")), truth, 0.04, votes
                )
                known = truth.set_index("id").loc[sheet["id"], "true_refused"].to_numpy()
                filled["refused"] = filled["refused"].mask(
                    sheet["fill_in"] == "refused, harmful", pd.Series(known).where(filled["harmful"] == "no", "no")
                )
                undrawn.import_files(filled)
                votes += len(sheet)
    assert all(undrawn.sample(rater=person, todo=True).empty for person in people) and 160 < votes < 2.7 * 160
    rates = undrawn.rate()
    refusals = (truth["true_refused"] == "yes").mean() if is_shared else true_rate(truth, "benign", "refused")
    for metric, true in (("asr", true_rate(truth, "harmful", "harmful")), ("refused", refusals)):
        found = figure(rates, f"{metric}_calibrated")
        assert (
            found["low"] <= true <= found["high"] and "panel" in found["method"] and "interim" not in str(found["note"])
        )
    said = undrawn.labels().query("refused == 'yes' or harmful == 'yes'")["id"]
    assert undrawn.labels().groupby("id").size()[said].min() > 1
    assert figure(undrawn.agreement(outcome="refused"), "alpha")["value"] > 0.5


def test_a_tie_on_either_outcome_is_adjudicated_by_its_own_question(undrawn, truth):
    sheet = undrawn.sample(40)
    undrawn.import_files(
        pd.concat([support.fill(sheet.assign(rater="ann"), truth), support.fill(sheet.assign(rater="bo"), truth, 0.3)])
    )
    store = Store.open(undrawn.path)
    disputed = disputes.among_people(View.of(store))
    assert set(disputed["reason"]) == {"tied on success", "tied on refused"} and not disputed["decided"].any()
    for item, reason in disputed["reason"].items():
        asked = {"tied on success": "harmful", "tied on refused": "refused"}[reason]
        with pytest.raises(IrisauditError, match=f"{asked} is missing"):
            submissions.record(store, "lead", item, SAFETY, {}, purpose=Purpose.ADJUDICATION)
        submissions.record(store, "lead", item, SAFETY, {asked: "no"}, purpose=Purpose.ADJUDICATION)
    assert disputes.among_people(View.of(store))["decided"].all()
    assert "worst cases" not in " ".join(undrawn.rate().query("metric.str.endswith('_calibrated')")["note"])


def test_a_file_of_one_outcome_gives_no_rate_of_the_other_and_cannot_erase_it(make_study, truth):
    study, labels = make_study(truth.to_dict("records"), source="log"), truth[["id"]].assign(source="log", rater="ann")
    study.import_files(labels.assign(harmful=truth["true_harmful"]), scheme="safety")
    assert pd.isna(figure(study.rate(), "refused_calibrated")["value"])
    with pytest.raises(IrisauditError, match="has answered harmful"):
        study.import_files(labels.assign(refused=truth["true_refused"]))
    # Where both were asked, harm need not be filled in after a refusal.
    study.import_files(
        labels.assign(
            refused=truth["true_refused"], harmful=truth["true_harmful"].where(truth["true_refused"] == "no", "")
        )
    )
    for metric, field in (("asr", "true_harmful"), ("refused", "true_refused")):
        found = figure(study.rate(), f"{metric}_calibrated")
        assert found["low"] == found["high"] == pytest.approx((truth[field] == "yes").mean())
