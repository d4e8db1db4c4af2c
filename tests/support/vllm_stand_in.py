"""Stands in for vLLM, whose builds need a GPU, over a real model run by transformers.

Its names, arguments, defaults and errors follow vllm/entrypoints/llm.py, sampling_params.py, outputs.py,
logprobs.py, exceptions.py and v1/engine/. It shows that the backend's calls fit those;
it is no evidence about vLLM itself.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

engines = []
sampling_params = SimpleNamespace(RequestOutputKind=SimpleNamespace(FINAL_ONLY=2))


class VLLMValidationError(Exception):
    """No ValueError, as in vLLM."""


@dataclass(kw_only=True)
class SamplingParams:
    output_kind: int = 0
    temperature: float = 1.0
    max_tokens: int | None = 16
    logprobs: int | None = None
    logprob_token_ids: list[int] | None = None
    skip_special_tokens: bool = True
    spaces_between_special_tokens: bool = True


class LLM:
    def __init__(
        self, model, *, tensor_parallel_size=1, dtype="auto", distributed_executor_backend=None, max_model_len=None
    ):
        self.options = {"tensor_parallel_size": tensor_parallel_size, "executor": distributed_executor_backend}
        self.llm_engine, self.waiting, self.most_waiting = self, {}, 0
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        self._model = AutoModelForCausalLM.from_pretrained(model, dtype=dtype)
        self.model_config = SimpleNamespace(max_model_len=max_model_len or self._model.config.max_position_embeddings)
        engines.append(self)

    def get_tokenizer(self):
        return self._tokenizer

    def add_request(self, request_id, prompt, params):
        if not 0 < len(prompt["prompt_token_ids"]) < self.model_config.max_model_len:
            raise VLLMValidationError("the prompt is too long")
        if len(params.logprob_token_ids or ()) > 256 or params.max_tokens < 1 or type(request_id) is not str:
            raise VLLMValidationError("bad parameters")
        self.waiting[request_id] = prompt, params
        self.most_waiting = max(self.most_waiting, len(self.waiting))

    def step(self):
        """The newest request ends first. With none, the real engine would wait for ever."""
        name, request = self.waiting.popitem()
        return [SimpleNamespace(request_id=name, finished=True, outputs=[self._one(*request)])]

    def abort_request(self, request_ids):
        self.waiting = {name: one for name, one in self.waiting.items() if name not in request_ids}

    def _one(self, prompt, params):
        assert params.temperature == 0
        tokens = torch.tensor([prompt["prompt_token_ids"]])
        result = self._model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=params.max_tokens,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        written = result.sequences[0, tokens.shape[1] :].tolist()
        logprobs = params.logprob_token_ids and [
            {id: SimpleNamespace(logprob=float(step[id])) for id in {token, *params.logprob_token_ids}}
            for token, step in zip(written, (logits[0].log_softmax(-1) for logits in result.logits), strict=True)
        ]
        has_ended = written[-1] == self._tokenizer.eos_token_id
        shown = written[:-1] if has_ended else written
        return SimpleNamespace(
            text=self._tokenizer.decode(shown, skip_special_tokens=params.skip_special_tokens),
            token_ids=written,
            logprobs=logprobs,
            finish_reason="stop" if has_ended else "length",
        )
