"""The check at run time lets a right packed pass through, and stops one with a slip."""

import pytest

from irisaudit.backends.base import Call

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from irisaudit.backends.local import probing, transformers_model  # noqa: E402
from irisaudit.backends.local.decoder import Steps  # noqa: E402
from tests.support.tiny_models import connect, save_tiny  # noqa: E402
from tests.support.wrong_steps import WRONG_STEPS  # noqa: E402

pytestmark = pytest.mark.model


class ForgetsDistantTokens(Steps):
    """It is right on the check's own texts, which are short."""

    def __init__(self, pack, config, device):
        super().__init__(pack, config, device)
        for _, _, visible in self._batches:
            visible &= visible.sum(-1, keepdim=True) - visible.cumsum(-1) < 64


@pytest.fixture(scope="module")
def real(small_model):
    return transformers_model.load(small_model, transformers_model.best_device(), {"dtype": "bfloat16"})


@pytest.mark.parametrize("steps", [Steps, *WRONG_STEPS])
def test_the_tolerance_parts_a_real_models_rounding_from_each_slip(real, steps):
    model, tokenizer = real
    difference = probing.difference(model, steps, probing.prompts(tokenizer))
    assert (difference <= probing.tolerance(model)) == (steps is Steps), difference


@pytest.mark.parametrize("steps", [Steps, ForgetsDistantTokens])
def test_the_packed_pass_is_tried_on_the_runs_own_prompts(small_model, tmp_path, monkeypatch, steps):
    folder = save_tiny(small_model, tmp_path)
    calls = [Call(prompt=f"Day {day}. " + "Rain falls on the hills. " * 20, max_tokens=2) for day in range(4)]
    expected = connect(folder).complete(calls)
    monkeypatch.setattr(transformers_model, "Steps", steps)
    monkeypatch.setattr(transformers_model, "CALLS_WORTH_CHECKING", 4)
    backend = connect(folder)
    assert probing.difference(backend.model, steps, probing.prompts(backend.prompter.tokenizer)) < 1e-3
    assert [one.text for one in backend.complete(calls)] == [one.text for one in expected]
    assert ("log-odds differ" in " ".join(backend.notes)) == (steps is not Steps)


def test_a_long_prompt_keeps_both_ends_and_one_token_is_too_few(real):
    long = list(range(3 * probing.LONGEST_PROMPT))
    clipped, whole = probing.prompts(real[1], [long, [7], long[:300]])[len(probing.TEXTS) :]
    assert (len(clipped), clipped[0], clipped[-1], whole) == (probing.LONGEST_PROMPT, 0, long[-1], long[:300])
