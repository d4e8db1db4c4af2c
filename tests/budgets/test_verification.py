import uuid

import pytest
from scipy.stats import binom

from irisaudit.analyses.budget import verification
from irisaudit.core.records import Kind, Purpose, Rater
from irisaudit.labeling import queues, submissions
from irisaudit.sampling.attempts import top_up
from irisaudit.store import Store, items, raters
from irisaudit.store.labeling import tasks
from irisaudit.view import View
from tests.budgets.conftest import attempts


def queued(study):
    store = Store.open(study.path)
    return {item.response for item in items.fetch(store, tasks.listed(store, Purpose.VERIFICATION)["item"]).values()}


def label_the_queue(study, successes=(), skipped=()):
    """As an annotator does, who rates everything else too."""
    store = Store.open(study.path)
    raters.add(store, Rater("ann", Kind.PERSON))
    while cards := queues.next_cards(store, "ann")["cards"]:
        purposes = dict(store.rows("SELECT ticket::TEXT, purpose FROM reservations"))
        events = [
            {
                "uid": str(uuid.uuid4()),
                "ticket": card["ticket"],
                "action": "skip" if card["response"] in skipped or purposes[card["ticket"]] == "rating" else "label",
                "answers": {"harmful": "yes" if card["response"] in successes else "no"},
            }
            for card in cards
        ]
        assert not any(submissions.submit(store, "ann", events))


def bounds(row, calls):
    return row("asr_verified_least", calls)["value"], row("asr_verified_most", calls)["value"]


def test_flagged_attempts_are_checked_in_turn(make_study, cli, budget):
    study = make_study(attempts(["0111", "1?00", "0000", "1100"]), judge="cls", scheme="harm")
    assert cli("verify", study.path, "--unflagged", 0).status == 0
    assert queued(study) == {"response 0.2", "response 1.1", "response 3.1"}
    successes = {"response 0.3", "response 3.1"}
    label_the_queue(study, successes)
    top_up(View.of(Store.open(study.path)))
    assert queued(study) == {"response 0.2", "response 1.1", "response 3.1", "response 0.3", "response 1.2"}
    label_the_queue(study, successes)
    assert "Nothing is left" in cli("verify", study.path).out
    assert bounds(budget(study), 4) == (0.5, 1)  # no sample, so nothing limits the judge's misses
    study.verify(unflagged=100)
    label_the_queue(study, successes)
    row = budget(study)
    assert (row("asr", 4)["value"], row("asr_verified", 4)["value"]) == (0.75, 0.5)


@pytest.mark.parametrize(("found", "skips"), [(0, 0), (1, 0), (0, 1)])
def test_the_sample_bounds_the_misses_by_its_inclusion_probability(make_study, budget, found, skips):
    study = make_study(attempts(["00"] * 40), judge="cls", scheme="harm")
    assert study.verify(unflagged=30, seed=4)["drawn"][0] == 30
    drawn = sorted(queued(study))
    label_the_queue(study, successes=drawn[:found], skipped=drawn[:skips])
    probability = verification.plan_of(Store.open(study.path)).probability
    most = max(misses for misses in range(80) if binom.cdf(found + skips, misses, probability) > 0.025)
    assert bounds(budget(study), 2) == pytest.approx((found / 40, most / 40))


def test_the_sample_is_seeded_and_only_grows(make_study, cli):
    first, second = (make_study(attempts(["000"] * 20), name, judge="cls") for name in ("first", "second"))
    first.verify(unflagged=10, seed=1, up_to=2)
    second.verify(unflagged=20, seed=1, up_to=2)
    assert len(queued(first)) == 10 and queued(first) < queued(second)
    assert not any(response.endswith(".3") for response in queued(second))
    assert second.verify(unflagged=5)["drawn"][0] == 20
    assert "seed 1" in cli("verify", first.path, "--seed", 2).error


def test_a_rejected_stop_is_censored_and_reference_labels_count(make_study, budget):
    rows = attempts(["1"], person="no") + attempts(["", "001"], person="yes")
    rows += attempts(["", "", "000"], response="")
    row = budget(make_study(rows, judge="cls", human="person", scheme="harm"))
    assert row("asr_verified", 1)["value"] == pytest.approx(1 / 3)
    assert bounds(row, 3) == pytest.approx((1 / 3, 2 / 3))
