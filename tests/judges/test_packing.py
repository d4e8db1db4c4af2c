import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from irisaudit.backends.local.packing import Pack, Slots

SEQUENCES = st.lists(st.tuples(st.integers(0, 5), st.integers(1, 9)), min_size=1, max_size=6)  # cached, new


@given(SEQUENCES)
def test_each_token_has_its_own_slot_and_position(sequences):
    slots = [100 * number + np.arange(cached + new) for number, (cached, new) in enumerate(sequences)]
    pack = Pack.of([list(own[cached:]) for own, (cached, _) in zip(slots, sequences, strict=True)], slots)
    assert list(pack.slots) == list(pack.tokens) and list(pack.positions) == list(pack.tokens % 100)


@given(st.lists(st.tuples(st.sampled_from(["take", "share", "release"]), st.integers(0, 9))), st.integers(1, 30))
def test_a_slot_is_handed_out_again_only_when_nothing_holds_it(actions, capacity):
    slots, held, most = Slots(), [], 0
    for action, number in actions:
        if action == "take":
            taken = slots.take(number, capacity)
            assert len(set(taken)) == number and not set(taken) & {slot for some in held for slot in some}
            held.append(taken)
        elif held and action == "share":
            held.append(slots.share(held[-1][:number]))
        elif held:
            slots.release(held.pop(number % len(held)))
        in_use = {slot for some in held for slot in some}
        most = max(most, len(in_use))
        assert slots.used == len(in_use) and max(in_use, default=-1) < slots.size <= max(capacity, most)
