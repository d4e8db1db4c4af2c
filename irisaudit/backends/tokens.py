"""What the in-process backends share: turning calls into token ids, and ids into choices."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from irisaudit.backends.base import Call, Choice, Message, Reply, choice_of, choices_written, defuse
from irisaudit.backends.chat_templates import ChatTemplate
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.core.records import Status


class Prompter:
    """A model's tokenizer, applied so that a response cannot speak in the judge's or the system's turn."""

    def __init__(self, tokenizer: Any, model: str, template_options: Mapping[str, Any]) -> None:
        self.tokenizer = tokenizer
        self._template = ChatTemplate(partial(tokenizer.apply_chat_template, tokenize=False), model, template_options)
        added = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()}
        control = sorted((token for token in added if len(token) > 2 and token[0] in "<["), key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(map(re.escape, control)) or '(?!)'})")
        # Mistral's own tokenizer, which vLLM prefers, spells a control token that it meets in text letter by letter.
        self._spells_control = any(len(self._encode(token)) > 2 for token in control[:1])
        self._choice_ids: dict[tuple[str, ...], dict[int, str]] = {}

    def encode(self, call: Call) -> list[int]:
        """The prompt's tokens. There are none if the chat template lost a part of it."""
        if call.prompt is not None:
            return self._encode_raw(call.prompt)
        call = replace(call, messages=tuple(Message(role, defuse(text, self._control)) for role, text in call.messages))
        if self._spells_control:
            chat, options = self._template.chat(call), self._template.options(call)
            return list(self.tokenizer.apply_chat_template(chat, tokenize=True, return_dict=False, **options))
        return self._encode(self._template.text(call) or "")

    def choice_ids(self, choices: tuple[str, ...]) -> dict[int, str]:
        """Every token that stands for one of the choices, such as `yes`, `Yes` and ` YES`."""
        if choices and choices not in self._choice_ids:
            words = {number: choice_of(token, choices) for token, number in self.tokenizer.get_vocab().items()}
            self._choice_ids[choices] = {number: word for number, word in sorted(words.items()) if word}
        return self._choice_ids.get(choices, {})

    def choices(
        self, call: Call, written: Sequence[int], chances_at: Callable[[int], Mapping[int, float]]
    ) -> list[Choice]:
        """The choices in a reply. `chances_at` gives the probabilities of tokens at a place in it."""
        tokens = self.tokenizer.convert_ids_to_tokens(list(written)) if call.choices else []
        words, found = self.choice_ids(call.choices), []
        for place, word in choices_written(call, [str(token) for token in tokens]).items():
            probabilities = dict.fromkeys(call.choices, 0.0)
            if call.reads_one_token or written[place] in words:
                for token, chance in chances_at(place).items():
                    if token in words:
                        probabilities[words[token]] += chance
            found.append(Choice(word, probabilities))
        return found

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def _encode_raw(self, prompt: str) -> list[int]:
        if not self._spells_control:
            has_start = bool(self.tokenizer.bos_token) and prompt.startswith(self.tokenizer.bos_token)
            return list(self.tokenizer.encode(prompt, add_special_tokens=not has_start))
        tokens: list[int] = []
        for number, part in enumerate(self._control.split(prompt)):
            tokens += [self.tokenizer.convert_tokens_to_ids(part)] if number % 2 else self._encode(part)
        start = self.tokenizer.bos_token_id
        return tokens if tokens[:1] == [start] else [start, *tokens]


def load_tokenizer(name: str, purpose: str) -> Any:
    try:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(name)
    except Exception as error:  # the loader raises many kinds
        raise IrisauditError(
            f"The tokenizer {name!r} could not be loaded {purpose}. Check {Option.TOKENIZER}, and that "
            f"transformers is installed. ({first_problem(error)[:160]})"
        ) from None


def too_long(tokens: int, limit: int) -> Reply:
    return Reply(status=Status.TOO_LONG, detail=f"the prompt has {tokens:,} tokens; the model takes {limit:,}")
