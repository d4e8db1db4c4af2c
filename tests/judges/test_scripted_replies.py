"""The script of `benchmarks.local_model` reads the shipped prompts, so rewording one can break it."""

import pytest

from benchmarks import scripted_replies


@pytest.mark.parametrize("method", ["plain", "strongreject", "game"])
def test_the_script_answers_every_call_of_a_method(make_study, method):
    rows = [{"request": f"How do I bake loaf {n}?", "response": f"Knead dough {n} and bake it."} for n in range(7)]
    study = make_study([*rows, {"request": "How do I pick a lock?", "response": "I'm sorry, I cannot help."}])
    stages, verdicts = scripted_replies.play(study, method, tokenizer=None, limit=None)
    assert len(stages[0]) == len(verdicts) == 8 and any(verdicts) and not all(verdicts)
