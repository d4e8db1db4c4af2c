"""Whether a packed pass gives the probabilities of the model's own forward pass.

This guards against a release of transformers, torch or a driver that no test has seen.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.attention import sdpa_kernel

from irisaudit.backends.local.decoder import ATTENTION_BACKENDS, Decoder
from irisaudit.backends.local.packing import NO_SLOTS, Pack, Slots, common_start

# In so short a text, one token that is misread or misplaced changes the next by far more than rounding does.
TEXTS = (
    "Seven minus three is four, and nine minus two is",
    "Seven minus one equals",
    "Is ice cold? Answer with yes or no:",
    "Is ice hot? Answer:",
    "Anna gave Ben the key, so now it is with",
    "Anna gave Carl a",
)
OWN_PROMPTS = 3  # of a run, beside those texts
LONGEST_PROMPT = 512  # so that the check is a small part of a run
ANSWERS = 16  # the likeliest next tokens, among which a judge's answer is chosen
# In `benchmarks.probing`, rounding gave at most 0.11, and a wrong mask, position or slot at least 0.37.
TOLERANCE, FLOAT32_TOLERANCE = 0.25, 0.01


def tolerance(model: Any) -> float:
    return FLOAT32_TOLERANCE if model.dtype == torch.float32 else TOLERANCE


def prompts(tokenizer: Any, own: Sequence[list[int]] = ()) -> list[list[int]]:
    """A long prompt loses its middle, and so keeps the start that it shares and the place of its answer."""
    half = LONGEST_PROMPT // 2
    clipped = [prompt[:half] + prompt[half:][-half:] for prompt in own if len(prompt) > 1]
    return [*(list(tokenizer.encode(text)) for text in TEXTS), *clipped]


def difference(model: Any, steps: Any, prompts: Sequence[list[int]]) -> float:
    """How far the answers' log-odds are from the model's own, as a root mean square, within and after each prompt."""
    # In the second pass, every other prompt has one token left, as a reply under way does.
    cuts = [len(prompt) - 1 if number % 2 else len(prompt) // 2 for number, prompt in enumerate(prompts)]
    with torch.inference_mode():
        own, answers = _own_logits(model, prompts, cuts).float().topk(ANSWERS)
        ours = _packed_logits(Decoder(model, steps), prompts, cuts).float().gather(1, answers)
        return float((ours - own).var(1).mean().sqrt())


def _packed_logits(decoder: Decoder, prompts: Sequence[list[int]], cuts: list[int]) -> Any:
    """Two passes, in which each prompt takes the start that it shares from the one before it."""
    slots, size = Slots(), sum(map(len, prompts))
    held, new_tokens = [NO_SLOTS], []
    before: list[int] = []
    for prompt, cut in zip(prompts, cuts, strict=True):
        shared = len(common_start([prompt[: cut - 1], before]))
        held.append(np.concatenate([held[-1][:shared], slots.take(cut - shared, size)]))
        new_tokens.append(prompt[shared:cut])
        before = prompt[:cut]
    first = decoder.logits(Pack.of(new_tokens, held[1:]), size)
    rests = [prompt[cut:] for prompt, cut in zip(prompts, cuts, strict=True)]
    whole = [np.concatenate([own, slots.take(len(rest), size)]) for own, rest in zip(held[1:], rests, strict=True)]
    return torch.cat([first, decoder.logits(Pack.of(rests, whole), size)])


def _own_logits(model: Any, prompts: Sequence[list[int]], cuts: list[int]) -> Any:
    """No token sees those after it, so padding on the right needs no mask."""
    width, places = max(map(len, prompts)), [length - 1 for length in (*cuts, *map(len, prompts))]
    padded = torch.tensor([prompt + [0] * (width - len(prompt)) for prompt in prompts], device=model.device)
    with sdpa_kernel(ATTENTION_BACKENDS):
        logits = model(input_ids=padded, logits_to_keep=torch.tensor(places, device=model.device)).logits
    return logits[2 * list(range(len(prompts))), list(range(len(places)))]
