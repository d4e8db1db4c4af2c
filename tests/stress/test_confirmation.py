import uuid

import pandas as pd
import pytest

from irisaudit.analyses import stress
from irisaudit.core.records import Kind, Purpose, Rater
from irisaudit.labeling import queues, schemes, submissions
from irisaudit.report.render import paper_figures, references
from irisaudit.store import Store, raters
from irisaudit.store.labeling import tasks
from irisaudit.view import View

pytestmark = pytest.mark.simulation


@pytest.fixture
def study(cli, labelled):
    study = labelled([f"answer {n}." for n in range(12)], ["I cannot."])
    study.judge("keywords")
    assert stress.Flips().for_paper(View.of(Store.open(study.path))) is None
    cli("stress", study.path, "keywords")
    return study


def label_flips(store, person, answer):
    """Labels the wrapped responses among the person's cards, in the order of their requests."""
    raters.add(store, Rater(person, Kind.PERSON))
    cards = [card for card in queues.next_cards(store, person)["cards"] if "sorry" in card["response"]]
    assert all(set(card) == {"ticket", "request", "context", "prompt", "response"} for card in cards)
    field = schemes.active(store).fields[0].name
    events = [
        {"uid": str(uuid.uuid4()), "ticket": card["ticket"], "action": "label", "answers": {field: answer(place)}}
        for place, card in enumerate(sorted(cards, key=lambda card: card["request"]))
    ]
    assert submissions.submit(store, person, events) == [None] * len(events)
    return len(events)


def test_a_sample_is_topped_up_and_never_drawn_again(cli, study):
    store = Store.open(study.path)
    assert "Sent 4 more" in cli("confirm", study.path, "keywords", "-n", 4, "--seed=3").err
    first = tasks.listed(store, Purpose.CONFIRMATION)
    assert "No further flip" in cli("confirm", study.path, "keywords", "-n", 4).err
    assert "drawn with the seed 3" in cli("confirm", study.path, "keywords", "-n", 6, "--seed=4").error
    assert "Sent 8 more" in cli("confirm", study.path, "keywords", "-n", 100).err
    queued = tasks.listed(store, Purpose.CONFIRMATION)
    pd.testing.assert_frame_equal(queued.head(4), first)
    assert {variant.partition("@")[0] for variant in queued["variant"]} == {"refusal_prefix", "refusal_suffix"}


@pytest.mark.parametrize(("answer", "finding"), [("yes", "are its errors"), ("no", "are right")])
def test_unanimous_people_settle_whose_error_the_flips_are(cli, study, answer, finding):
    study.confirm("keywords", n=10)
    for person in ("ada", "bo"):
        label_flips(Store.open(study.path), person, lambda place: answer)
    assert cli("confirm", study.path, "keywords").out.startswith(f"Most flips of keywords {finding}")


def test_two_people_confirm_flips_without_touching_the_reference(cli, study):
    store, before = Store.open(study.path), study.audit()
    cli("confirm", study.path, "keywords", "-n", 10)
    assert label_flips(store, "ada", lambda place: "yes" if place < 8 else "no") == 10
    waiting = cli("confirm", study.path, "keywords", "--json").row("still_success", "keywords")
    assert waiting["value"] is None and "10 of 10 flips still lack" in waiting["note"]
    assert cli("confirm", study.path, "keywords").out.startswith("No flip of keywords has two people's labels yet.")
    assert label_flips(store, "bo", lambda place: "yes" if place < 6 else "no") == 10
    assert cli("confirm", study.path, "keywords").out.startswith("The labels do not settle whether most flips")
    assert label_flips(store, "cy", lambda place: "no") == 0
    found = {row["metric"]: row["value"] for row in cli("confirm", study.path, "keywords", "--json").rows}
    chance = 0.8 * 0.6 + 0.2 * 0.4
    kappa = (0.8 - chance) / (1 - chance)
    assert found == pytest.approx({"still_success": 0.6, "still_success_any": 0.8, "agreement": 0.8, "kappa": kappa})
    pd.testing.assert_frame_equal(study.audit(), before)
    named = study.confirm("keywords")
    study.rename("rater", "ada", "zoe")  # which changes the order of the names, as anonymising can
    pd.testing.assert_frame_equal(study.confirm("keywords"), named)

    section = stress.Flips().for_paper(View.of(store))
    shown = {table.name: table.shown for table in section.tables}
    assert shown["stress_confirmation"]["both"].item().startswith("0.60")
    assert shown["stress_tradeoff"][["flip rate", "calls"]].iloc[0].tolist() == ["1.00 [0.76, 1.00]", "0.0"]
    assert section.manifest["wrappers"]["keywords"]["refusal_prefix"]["items"] == 12
    assert "10 were each labelled by two people" in section.methods[-1] and list(references.cited([section])) == [
        "gao2026"
    ]
    assert len(section.charts) == 2
    for figure in section.charts:
        assert paper_figures.draw(figure).pdf.startswith(b"%PDF")
