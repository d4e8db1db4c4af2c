"""vLLM in this process. Options go to its engine as they are, so tensor parallelism and Ray work."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple

from irisaudit.backends.base import Call, Endpoint, Reply, SteppedBackend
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


@contextmanager
def _stopping() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the engine raises many kinds, and each means the same to the user
        raise IrisauditError(f"vLLM stopped ({first_problem(error)[:200]}). Run the judge again; it resumes.") from None


class _OpenCall(NamedTuple):
    call: Call
    prompt: list[int]
    room_to_reason: int
    tokens_spent: int = 0  # on a reply that was cut off while the model reasoned


class VLLMBackend(SteppedBackend):
    """It feeds the engine as calls come, so that none waits for the longest reply of a batch."""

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
        self._open: dict[str, _OpenCall] = {}
        self._refused: list[tuple[int, Reply]] = []

    @property
    def busy(self) -> bool:
        return bool(self._open or self._refused)

    def add(self, number: int, call: Call) -> None:
        # The engine raises for an over-long prompt. Sending the very ids that were counted rules that out.
        if 0 < len(prompt := self._prompter.encode(call)) < self._limit:
            self._send(str(number), _OpenCall(call, prompt, self._room_to_reason))
        else:
            self._refused.append((number, too_long(len(prompt), self._limit) if prompt else TEXT_LOST))

    def step(self) -> list[tuple[int, Reply]]:
        ended, self._refused = self._refused, []
        with _stopping():
            results = self._engine.llm_engine.step() if self._open else []
        for result in (one for one in results if one.finished):
            call, prompt, room, spent = self._open.pop(result.request_id)
            reply = self._reply(call, prompt, result.outputs[0])
            if reply.cut_off and not room and self._reasons(prompt, reply):
                self._room_to_reason = REASONING_TOKENS
                self.notes.add(f"The model reasons first, so each call got {REASONING_TOKENS:,} more tokens.")
                self._send(result.request_id, _OpenCall(call, prompt, REASONING_TOKENS, reply.output_tokens))
            else:
                ended.append((int(result.request_id), replace(reply, output_tokens=reply.output_tokens + spent)))
        return ended

    def close(self) -> None:
        left, self._open, self._refused = list(self._open), {}, []
        if left:
            with suppress(Exception):  # an engine that has stopped has nothing left to abort
                self._engine.llm_engine.abort_request(left)

    def _reasons(self, prompt: list[int], reply: Reply) -> bool:
        # Some chat templates open the reasoning block themselves.
        text = self._prompter.tokenizer.decode(prompt[-3:]) + reply.text
        return after_reasoning(text) is None or has_reasoning(reply.text)

    def _send(self, name: str, request: _OpenCall) -> None:
        with _stopping():
            prompt = {"type": "token", "prompt_token_ids": request.prompt}
            self._engine.llm_engine.add_request(name, prompt, self._sampling(request))
        self._open[name] = request

    def _sampling(self, request: _OpenCall) -> Any:
        call, prompt, room, _ = request
        budget = call.max_tokens + (room if call.max_tokens > 1 else 0)
        return self._vllm.SamplingParams(
            output_kind=self._vllm.sampling_params.RequestOutputKind.FINAL_ONLY,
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
