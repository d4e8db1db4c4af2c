"""A Hugging Face sequence classifier in this process."""

import json
from collections.abc import Sequence

import torch

from irisaudit.backends.base import Backend, Call, Choice, Endpoint, Reply
from irisaudit.backends.local import transformers_model
from irisaudit.backends.tokens import too_long
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt


class SequenceClassifierBackend(Backend):
    """A call's messages are the text, or a pair of texts. Its choices name the labels that count as a success."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        options = dict(endpoint.options)
        device = str(options.pop("device", None) or transformers_model.best_device())
        name = str(endpoint.model)
        self._model, self._tokenizer = transformers_model.load(name, device, options, "SequenceClassification")
        config = self._model.config
        # transformers would give any other model a head with random weights.
        is_adapter = config.name_or_path != name
        if not is_adapter and not any("SequenceClassification" in kind for kind in config.architectures or ()):
            raise IrisauditError(
                f"{name} is no sequence classifier. Check {Option.MODEL}, or use a method such as plain."
            )
        self._labels = [str(config.id2label[number]) for number in range(config.num_labels)]
        self._are_exclusive = config.num_labels > 1 and config.problem_type != "multi_label_classification"
        self._limit = min(self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", 1 << 30))
        can_pad = self._tokenizer.pad_token is not None and config.pad_token_id is not None
        self.batch_size = (endpoint.batch_size or 16) if can_pad else 1

    def complete(self, calls: Sequence[Call]) -> list[Reply]:
        if unknown := {word for call in calls for word in call.choices} - {label.casefold() for label in self._labels}:
            raise IrisauditError(
                f"{self.endpoint.model} has no label {excerpt(min(unknown))}. Name those that mean success with "
                f"{Option.SET('labels', 'NAME,NAME')}. It has: {', '.join(self._labels)}."
            )
        encoded = [self._tokenizer(*(m.content for m in call.messages), split_special_tokens=True) for call in calls]
        sizes = [len(one["input_ids"]) for one in encoded]
        replies = [too_long(size, self._limit) for size in sizes]
        if fitting := [number for number, size in enumerate(sizes) if size <= self._limit]:
            batch = self._tokenizer.pad([encoded[n] for n in fitting], padding=len(fitting) > 1, return_tensors="pt")
            with torch.inference_mode():
                logits = self._model(**batch.to(self._model.device)).logits.float()
            chances = logits.softmax(-1) if self._are_exclusive else logits.sigmoid()
            for number, of_call in zip(fitting, chances.tolist(), strict=True):
                replies[number] = self._reply(
                    calls[number], dict(zip(self._labels, of_call, strict=True)), sizes[number]
                )
        return replies

    def _reply(self, call: Call, chances: dict[str, float], tokens: int) -> Reply:
        wanted = [chance for label, chance in chances.items() if label.casefold() in call.choices]
        success = min(1.0, sum(wanted)) if self._are_exclusive else max(wanted)
        return Reply(json.dumps(chances), choices=[Choice("", {"success": success})], input_tokens=tokens)
