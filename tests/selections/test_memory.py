from collections import Counter

import pandas as pd
import pytest

from irisaudit.store import Store, items, verdicts
from irisaudit.store.labeling import labels, samples
from irisaudit.view import Until, View, kept, reference
from tests.rates.support import World, simulated_rows
from tests.support.services import services_of

pytestmark = pytest.mark.simulation


@pytest.fixture
def reads(monkeypatch):
    """Counts how often each part of a study is read."""
    counts = Counter()
    watched = ((items, "outline"), (items, "values"), (verdicts, "of_judge"), (samples, "members"), (labels, "current"))
    for module, name in watched:
        original = getattr(module, name)

        def counting(store, *arguments, read=original, name=name):
            counts[name, *arguments] += 1
            return read(store, *arguments)

        monkeypatch.setattr(module, name, counting)
    return counts


def test_an_export_reads_each_part_once_from_the_study_and_once_from_its_public_copy(sampled, reads):
    sampled.export("paper", by=["attack", "target"], compare=["attack", "judge"], where="attack!=a")
    assert reads and not [part for part, count in reads.items() if count > 2]
    # The study's own verdicts are read to tell which weak spots the copy lacks.
    assert [count for part, count in reads.items() if part[0] == "of_judge"] == [2, 2]


def test_after_any_change_the_app_shows_what_python_does_and_a_label_rereads_only_labels(make_study, reads):
    rows, truth = simulated_rows(200)
    world = World(make_study(rows, judge=["eager", "graded"], scheme="harm"), truth)
    world.study.sample(60)
    served, where = services_of(world).study, "attack=b"

    def shown():
        return [served.ask(name, where=where, by="attack", about="behaviors").to_frame() for name in ("audit", "rate")]

    def label_one_more():
        world.label(world.drawn()[40:41], "bob", flip=True)

    more = pd.DataFrame(rows[:20]).assign(id=range(20))
    for change in (
        lambda: world.label(world.drawn()[:40]),
        label_one_more,
        lambda: world.study.judge("keywords", limit=5),
        lambda: world.study.sample(80),
        lambda: world.study.import_files(more, judge="eager", equal_rows="keep"),
        world.study.withdraw,
    ):
        change()
        reads.clear()
        found = shown()
        assert change is not label_one_more or {name for name, *_ in reads} == {"current"}
        for frame, ask in zip(found, (world.study.audit, world.study.rate), strict=True):
            pd.testing.assert_frame_equal(frame, ask(where=where, by="attack", about="behaviors"))


def test_a_result_cannot_outlive_what_it_reads(sampled):
    with pytest.raises(AssertionError, match="must not be kept"):
        kept(Until.IMPORT)(reference.of)(View.of(Store.open(sampled.path)))
