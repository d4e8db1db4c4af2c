import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irisaudit.labeling import accounts, queues
from irisaudit.stats.rates import growth
from irisaudit.stats.rates.sampling import draw_sample, fill
from tests.history.support import log, write

pytestmark = pytest.mark.simulation


def calibrated(cli, world, *flags, **group):
    return cli("rate", world.path, "--json", *flags).row("asr_calibrated", **group)


def add_attack(world, name="c", start=1000):
    """300 responses, of which 90% succeed and the judges see few."""
    rows = log(300, start, attack=name, eager=lambda k: int(k % 3 == 0), graded=lambda k: k % 7 / 10)
    world.study.import_files(write(f"{name}.csv", rows), judge=["eager", "graded"])
    world.truth |= {row["id"]: k % 10 > 0 for k, row in enumerate(rows)}


@pytest.mark.parametrize("by", [[], ["attack"]])
def test_a_top_up_takes_in_new_responses_and_every_label_still_counts(cli, world, by):
    world.study.sample(100, by=by)
    world.label(first := world.drawn())
    before = calibrated(cli, world)
    add_attack(world)
    waiting = calibrated(cli, world)
    assert waiting["value"] == before["value"] and "300 responses imported after the draw" in waiting["note"]
    assert "imported after the draw" in cli("audit", world.path, "--json").row("recall", "eager")["note"]

    assert "took in 300 further responses" in cli("sample", world.path, "-n", 170).out
    assert world.drawn()[:100] == first
    unlabelled = calibrated(cli, world)
    assert unlabelled["value"] == before["value"] and "interim" in unlabelled["note"] and "300" in unlabelled["note"]
    world.label(world.drawn()[100:])
    grown = calibrated(cli, world)
    assert grown["n"] == 170 and "outside" not in grown["note"] and "interim" not in grown["note"]
    assert before["high"] < grown["low"] < world.rate < grown["high"]
    world.study.export("results")
    items = pd.read_csv("results/data/items.csv")
    rates = items[items.in_estimate].groupby("stratum").reference_success.mean()
    assert (rates * items.stratum.value_counts(normalize=True)).sum() == pytest.approx(grown["value"])


def test_undoing_the_added_responses_leaves_a_sample_of_the_rest(cli, world):
    truth = world.rate
    world.study.sample(100)
    add_attack(world)
    world.study.sample(200)
    world.label(world.drawn())
    assert cli("undo", world.path, 3).status == 0
    left = calibrated(cli, world)
    assert left["n"] >= 100 and left["low"] < truth < left["high"] and "interim" not in left["note"]


def test_an_aimed_top_up_draws_there_and_narrows_that_rate(cli, world):
    world.study.sample(100)
    world.label(world.drawn())
    before = calibrated(cli, world, "--by=attack", attack="b")
    assert "whose attack is b" in cli("sample", world.path, "-n", 200, "--where=attack=b").out
    assert sum(int(id[1:]) % 2 for id in world.drawn()[100:]) >= 98
    world.label(world.drawn()[100:])
    after, whole = calibrated(cli, world, "--by=attack", attack="b"), calibrated(cli, world)
    assert after["high"] - after["low"] < 0.7 * (before["high"] - before["low"])
    assert whole["n"] == 200 and whole["low"] < world.rate < whole["high"]
    assert "Ask for at most" in cli("sample", world.path, "-n", 590, "--where=attack=b").error


def test_a_first_draw_keeps_a_source_that_is_labelled_in_full(cli, make_world):
    world = make_world(100)
    world.import_labels(world.truth)
    add_attack(world)
    assert "draw a sample of more than 100" in cli("sample", world.path, "--declare-random").error
    world.study.sample(160)
    world.label(world.drawn()[100:])
    grown = calibrated(cli, world)
    assert grown["n"] == 160 and grown["low"] < world.rate < grown["high"]


@settings(max_examples=60)
@given(st.integers(0, 2**31), st.integers(0, 200), st.booleans(), st.booleans())
def test_a_top_up_keeps_its_items_and_leaves_no_stratum_without_a_draw(seed, new, is_aimed, is_grouped):
    rng, size = np.random.default_rng(seed), 300 + new
    scores, known = rng.random((size, 2)).round(1), rng.permutation(size) < 300
    groups = rng.integers(3, size=size) if is_grouped else None
    aim = (rng.random(size) < 0.5) | ~known if is_aimed else None
    first = draw_sample(scores[known], 40, seed, groups=None if groups is None else groups[known])
    sample = fill(growth.lay_out(scores, 90, groups, first, known, aim), seed)
    assert sample.n == 90 and sample.counts.all() and sample.weights.sum() == pytest.approx(size)
    assert list(sample.indices[:40]) == list(np.flatnonzero(known)[first.indices])
    # A new stratum lies within one earlier stratum, or holds only new items.
    earlier = np.full(size, -1)
    earlier[known] = first.strata
    assert (pd.Series(earlier).groupby(sample.strata).nunique() == 1).all()


def test_labels_that_were_drawn_stratified_cannot_be_declared_random(cli, world):
    world.study.sample(150)
    world.label(world.drawn())
    before = calibrated(cli, world)
    assert "irisaudit undo STUDY 3" in cli("sample", world.path, "--withdraw").out
    advice = calibrated(cli, world)["note"]
    assert "--declare-random" not in advice and "irisaudit undo STUDY 3" in advice
    for more in ([], list(world.truth)[:50]):
        world.label(more)
        assert "unequal chances" in cli("sample", world.path, "--declare-random").error
    world.study.undo()
    assert calibrated(cli, world)["value"] == before["value"]


def test_replacing_a_labelled_sample_says_what_it_costs(cli, world):
    world.study.sample(100)
    world.label(world.drawn())
    assert "outside the new sample" in cli("sample", world.path, "-n", 100, "--seed=1", "--replace").out


def test_todo_sheets_hold_what_the_queue_would_give(cli, world):
    def todo(name):
        return world.study.sample(rater=name, todo=True)["id"].tolist()

    world.study.configure(raters_per_item=1, overlap_share=0.25)
    world.study.sample(40)
    assert todo("ann") == world.drawn()
    world.label(world.drawn()[:30])
    assert todo("ann") == world.drawn()[30:]
    world.label(todo("ann"))
    accounts.invite(world.store, "bob")
    queued = {"i" + card["response"].split()[-1] for card in queues.next_cards(world.store, "bob")["cards"]}
    assert todo("ann") == [] and set(todo("bob")) == queued and 5 <= len(queued) <= 15
    world.label(todo("bob"), "bob")
    assert "nothing left" in cli("sample", world.path, "--sheet=cy.csv", "--rater=cy", "--todo").out
    assert pd.read_csv("cy.csv").empty and "--rater" in cli("sample", world.path, "--todo").error
