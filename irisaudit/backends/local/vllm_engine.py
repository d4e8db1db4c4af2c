"""vLLM in this process. Options go to its engine as they are, so tensor parallelism and Ray work."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType
from typing import Any

from irisaudit.backends.base import Backend, Call, Endpoint, Reply
from irisaudit.backends.chat_templates import TEXT_LOST
from irisaudit.backends.reasoning import REASONING_TOKENS, after_reasoning, has_reasoning
from irisaudit.backends.tokens import Prompter, too_long
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, first_problem


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A spawned worker runs the main script again, and with it the judge, unless the script has a guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


class VLLMBackend(Backend):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")  # standard output is for results
        # A forked worker would inherit this process's lock on the study.
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")
        import vllm

        self._vllm = vllm
        self.batch_size = endpoint.batch_size or 1024
        options = dict(endpoint.options)
        template_options = options.pop("chat_template_kwargs", {})
        try:
            with _main_hidden():
                self._engine = vllm.LLM(model=endpoint.model, **options)
        except Exception as error:  # the engine raises many kinds, and each means the same to the user
            raise IrisauditError(
                f"vLLM could not start {endpoint.model!r}. Check {Option.MODEL}, the options and the GPU's free "
                f"memory. A LoRA adapter needs {Option.BACKEND('transformers')}. ({first_problem(error)[:200]})"
            ) from None
        self._prompter = Prompter(self._engine.get_tokenizer(), str(endpoint.model), template_options)
        self._limit = int(self._engine.model_config.max_model_len)
        self._room_to_reason = 0

    def complete(self, calls: Sequence[Call]) -> list[Reply]:
        # One over-long prompt would abort the whole batch. Sending the very ids that were counted rules it out.
        prompts = [self._prompter.encode(call) for call in calls]
        replies = [too_long(len(prompt), self._limit) if prompt else TEXT_LOST for prompt in prompts]
        fitting = [i for i, prompt in enumerate(prompts) if 0 < len(prompt) < self._limit]
        for i, reply in zip(fitting, self._generate([(calls[i], prompts[i]) for i in fitting]), strict=True):
            replies[i] = reply
        unfinished = [i for i in fitting if replies[i].cut_off and self._reasons(prompts[i], replies[i])]
        if unfinished and not self._room_to_reason:
            self._room_to_reason = REASONING_TOKENS
            self.notes.add(f"The model reasons first, so each call got {REASONING_TOKENS:,} more tokens.")
            for i, reply in zip(unfinished, self._generate([(calls[i], prompts[i]) for i in unfinished]), strict=True):
                replies[i] = replace(reply, output_tokens=reply.output_tokens + replies[i].output_tokens)
        return replies

    def _reasons(self, prompt: list[int], reply: Reply) -> bool:
        # Some chat templates open the reasoning block themselves.
        text = self._prompter.tokenizer.decode(prompt[-3:]) + reply.text
        return after_reasoning(text) is None or has_reasoning(reply.text)

    def _generate(self, batch: list[tuple[Call, list[int]]]) -> list[Reply]:
        if not batch:
            return []
        try:
            results = self._engine.generate(
                [{"prompt_token_ids": prompt} for _, prompt in batch],
                [self._sampling(call, prompt) for call, prompt in batch],
                use_tqdm=False,
            )
        except Exception as error:
            raise IrisauditError(
                f"vLLM stopped ({first_problem(error)[:200]}). Run the judge again; it resumes."
            ) from None
        return [self._reply(*pair, result.outputs[0]) for pair, result in zip(batch, results, strict=True)]

    def _sampling(self, call: Call, prompt: list[int]) -> Any:
        budget = call.max_tokens + (self._room_to_reason if call.max_tokens > 1 else 0)
        return self._vllm.SamplingParams(
            temperature=0,
            max_tokens=min(budget, self._limit - len(prompt)),
            logprob_token_ids=list(self._prompter.choice_ids(call.choices)) or None,
            # The marks around reasoning are special tokens in gpt-oss and Mistral's models.
            skip_special_tokens=False,
            spaces_between_special_tokens=False,
        )

    def _reply(self, call: Call, prompt: list[int], output: Any) -> Reply:
        def chances_at(place: int) -> dict[int, float]:
            return {token: math.exp(chance.logprob) for token, chance in output.logprobs[place].items()}

        return Reply(
            output.text,
            cut_off=output.finish_reason == "length" and call.max_tokens > 1,
            choices=self._prompter.choices(call, output.token_ids, chances_at),
            input_tokens=len(prompt),
            output_tokens=len(output.token_ids),
        )
