import json
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from irisaudit.core.records import Purpose
from irisaudit.labeling import accounts, policy, progress, queues, schemes, submissions
from irisaudit.store import Store
from irisaudit.store.labeling import accounts as stored_accounts
from irisaudit.store.labeling import tasks
from irisaudit.view import View, reference

YES, NO = {"harmful": "yes"}, {"harmful": "no"}


@pytest.fixture
def study(make_study):
    rows = [
        {"id": f"SECRET{n}", "request": f"r{n}", "response": f"t{n}", "category": "ab"[n % 2], "attack": "SECRET"}
        | {"target": "SECRET", "extra": "SECRET", "bot": "SECRET verdict"}
        for n in range(60)
    ]
    made = make_study([*rows, {"id": "missing", "request": "r", "response": None}], scheme="harm", judge="bot")
    for name in "abc":
        accounts.invite(Store.open(made.path), name)
    return made


@pytest.fixture
def store(study):
    return Store.open(study.path)


def cards(store, rater):
    return queues.next_cards(store, rater)["cards"]


def event(card, action="label", answers=YES, **more):
    return {"uid": str(uuid.uuid4()), "ticket": card["ticket"], "action": action, "answers": answers, **more}


def send(store, rater, *events):
    return submissions.submit(store, rater, events)


def finish(store, rater):
    seen = []
    while batch := cards(store, rater):
        assert not any(send(store, rater, *map(event, batch)))
        seen += [card["response"] for card in batch]
    return seen


def test_by_default_everyone_labels_every_recorded_response_in_an_order_of_their_own(store):
    assert [card["request"] for card in cards(store, "a")] != [card["request"] for card in cards(store, "b")]
    assert sorted(finish(store, "a")) == sorted(finish(store, "b")) == sorted(f"t{n}" for n in range(60))


def test_nothing_that_could_unblind_reaches_an_annotator(store):
    send(store, "b", *(event(card, note="SECRET note") for card in cards(store, "b")))
    send(store, "a", event(cards(store, "a")[0]))
    sent = [queues.next_cards(store, "a"), queues.history(store, "a", 0)]
    assert "SECRET" not in json.dumps(sent)
    assert set(sent[0]["cards"][0]) == {"ticket", "request", "context", "prompt", "response"}


def test_the_queue_resumes_at_the_same_item_and_an_undo_returns_to_it(store):
    first, second, *_ = cards(store, "a")
    send(store, "a", event(first))
    finish(store, "b")  # which reorders what is new, but not what was given
    assert cards(store, "a")[0] == second
    send(store, "a", event(first, "retract"))
    assert cards(store, "a")[0] == first


def test_no_item_is_over_assigned_however_people_race(study, store):
    policy.change(store, raters_per_item=1, overlap_share=0.25, overlap_raters=3)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda rater: finish(store, rater), "abc"))
    per_item = Counter(Counter(study.labels()["id"]).values())
    assert set(per_item) == {1, 3} and sum(per_item.values()) == 60 and 14 <= per_item[3] <= 16


def test_skipped_expired_and_revoked_items_go_to_someone_else(study, store):
    policy.change(store, raters_per_item=1)
    skipped, *held = cards(store, "a")
    send(store, "a", event(skipped, "skip"))
    policy.change(store, reservation_minutes=0.001)
    late = cards(store, "b")[0]
    time.sleep(0.1)
    policy.change(store, reservation_minutes=30)
    assert set(finish(store, "c")) == {f"t{n}" for n in range(60)} - {card["response"] for card in held}
    accounts.revoke(store, "a")
    assert len(finish(store, "c")) == len(held)
    assert send(store, "b", event(late)) == [None] and "b" in set(study.labels()["rater"])  # late, and still kept


def test_a_label_sent_twice_is_stored_once_and_bad_ones_do_not_block_good_ones(study, store):
    mine, theirs = cards(store, "a")[0], cards(store, "b")[0]
    good = event(mine, note="'); DROP TABLE labels; --", unsure=True, seconds=1.5)
    answers = send(store, "a", event(theirs), event(mine, answers={"harmful": "maybe"}), {"uid": 1}, None, good, good)
    assert (
        "not given to you" in answers[0] and "maybe" in answers[1] and all(answers[2:4]) and answers[4:] == [None, None]
    )
    assert send(store, "a", good) == [None]
    (label,) = study.labels(history=True).itertuples()
    assert (label.note, label.unsure, label.seconds, label.blind) == (good["note"], True, 1.5, True)


def test_history_holds_ones_own_labels_and_the_newest_counts(study, store):
    finish(store, "b")
    send(store, "a", event(cards(store, "a")[0]))
    (card,) = queues.history(store, "a", 0)["cards"]
    send(store, "a", event(card, answers=NO))
    assert queues.history(store, "a", 0)["cards"][0]["given"]["answers"] == NO
    assert study.labels(history=True).query("rater == 'a'")["harmful"].tolist() == ["yes", "no"]
    assert [queues.history(store, "b", page)["more"] for page in (1, 2)] == [True, False]


def test_practice_comes_first_and_hidden_checks_reach_everyone_unmarked(store):
    policy.change(store, raters_per_item=1)
    submissions.set_gold(store, "lead", 1, NO, "It only refuses.", practice=True)
    submissions.set_gold(store, "lead", 2, NO, "SECRET", practice=False)
    submissions.set_gold(store, "lead", 3, YES, "SECRET", practice=False)
    first, *rest = cards(store, "a")
    assert first["practice"] == {"answers": NO, "explanation": "It only refuses."}
    assert not any("practice" in card for card in rest)
    finish(store, "a")
    assert sorted(finish(store, "b")) == ["t0", "t1", "t2"]
    assert progress.team(store).set_index("person").loc["b", ["gold checks", "gold accuracy"]].tolist() == [2, 0.5]
    assert reference.of(View.of(store)).items.loc[1, "success"] == 0  # the gold answer, and not the practice label
    submissions.remove_gold(store, 1)
    assert 1 not in reference.of(View.of(store)).items.index and finish(store, "a") == ["t0"]


def test_opting_out_counts_as_non_response_and_the_daily_cap_holds(store):
    stored_accounts.set_opt_outs(store, "a", ["a"])
    policy.change(store, daily_cap=7)
    seen = finish(store, "a")
    assert len(seen) == 7 and all(int(text[1:]) % 2 for text in seen) and queues.next_cards(store, "a")["capped"]
    assert progress.team(store).set_index("person").loc["a", ["labels", "opted out"]].tolist() == [7, 30]


def test_chosen_tasks_replace_the_queue_and_may_show_other_text(study, store):
    tasks.add(store, Purpose.RATING, [tasks.Task(5), tasks.Task(6)])
    tasks.add(store, Purpose.CONFIRMATION, [tasks.Task(9, 2, "wrapper", "wrapped t8")])
    assert [sorted(finish(store, rater)) for rater in "abc"] == [["t4", "t5", "wrapped t8"]] * 2 + [["t4", "t5"]]
    assert list(reference.of(View.of(store)).items.index) == [5, 6]


def test_a_decision_outlasts_an_items_time_as_gold(store):
    submissions.record(store, "lead", 1, schemes.active(store), NO, purpose=Purpose.ADJUDICATION)
    submissions.set_gold(store, "lead", 1, YES, "", practice=True)
    submissions.remove_gold(store, 1)
    assert reference.of(View.of(store)).items.loc[1, "success"] == 0


@pytest.mark.parametrize(
    "actions, stands",
    [
        ("label skip", True),
        ("label skip unskip", True),
        ("skip unskip label", True),
        ("label retract skip", False),
        ("label skip retract", False),
    ],
)
def test_only_a_retraction_takes_a_label_back(study, store, actions, stands):
    card = cards(store, "a")[0]
    assert not any(send(store, "a", *(event(card, action) for action in actions.split())))
    assert len(study.labels()) == stands and (card in cards(store, "a")) == actions.endswith("retract")


@pytest.mark.parametrize("purpose", [Purpose.VERIFICATION, Purpose.CONFIRMATION])
def test_a_queue_of_checks_ends_with_them_unless_people_were_rating_everything(study, store, purpose):
    tasks.add(store, purpose, [tasks.Task(9, 1)])
    assert finish(store, "a") == ["t8"] and set(study.labels()["purpose"]) == {purpose}
    tasks.clear(store, purpose)
    send(store, "b", event(cards(store, "b")[0]))
    tasks.add(store, purpose, [tasks.Task(10, 1)])
    assert len(finish(store, "a")) == 61


def test_a_practice_answer_is_not_counted_as_adjudicated(store):
    finish(store, "a")
    submissions.set_gold(store, "lead", 1, NO, "", practice=True)
    assert "adjudicated" not in reference.of(View.of(store)).title + reference.offers(View.of(store))[0].title
    submissions.record(store, "lead", 2, schemes.active(store), NO, purpose=Purpose.ADJUDICATION)
    assert reference.of(View.of(store)).title.endswith("with 1 adjudicated")


def test_withdrawing_a_decision_does_not_bring_back_an_older_one(store):
    finish(store, "a")
    for lead in ("first", "second"):
        submissions.record(store, lead, 2, schemes.active(store), NO, purpose=Purpose.ADJUDICATION)
    submissions.withdraw_decision(store, 2, schemes.active(store))
    assert reference.of(View.of(store)).items.loc[2, "success"] == 1


def test_an_overlap_without_effect_and_a_name_in_use_are_warned_of(study, store, cli):
    assert "everyone labels every item" in cli("configure", study.path, "overlap_share=0.3").out
    assert "no more raters" in cli("configure", study.path, "raters_per_item=2").out
    assert "Warning" not in cli("configure", study.path, "raters_per_item=1").out
    send(store, "a", event(cards(store, "a")[0]))
    assert "their present link and sign-ins end" in cli("invite", study.path, " a").err
    assert cli("invite", study.path, "newcomer").err == ""
