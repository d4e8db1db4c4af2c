"""A Hugging Face model in this process, on CUDA, MPS or the CPU."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from transformers.utils import find_adapter_config_file, has_file

from irisaudit.backends.base import Call, Endpoint, Reply, SteppedBackend
from irisaudit.backends.local import probing
from irisaudit.backends.local.batcher import Batcher
from irisaudit.backends.local.decoder import FAMILIES, Decoder, Steps
from irisaudit.backends.local.packed_batcher import PackedBatcher
from irisaudit.backends.local.padded_batcher import PaddedBatcher, can_share_start, must_run_alone
from irisaudit.backends.local.rows import GreedyWriter
from irisaudit.backends.tokens import Prompter
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, first_problem

GPU_ROWS, HOST_ROWS = 1024, 32  # the most calls under way at once, unless tokens or memory set a lower limit
CALLS_WORTH_CHECKING = 32  # in a shorter run, checking its own prompts would take as long as answering them
# Earlier releases drop the cache that the packed pass gives them without a word, and so write wrong text.
OLDEST_TRANSFORMERS = (5, 24)


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def best_dtype(device: str) -> str:
    """bfloat16 is several times faster than float32 where the processor has it, and as much slower where not."""
    if device.startswith("cuda"):
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    if device == "mps":
        return "float16"
    return "bfloat16" if getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() else "float32"


def load(name: str, device: str, options: dict[str, Any], head: str = "CausalLM") -> tuple[Any, Any]:
    """The model and its tokenizer. A LoRA adapter is merged into its base model."""
    source: dict[str, Any] = {
        option: options[option] for option in ("revision", "trust_remote_code") if option in options
    }
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        if find_adapter_config_file(name, revision=options.get("revision")):
            model, tokenizer = _load_adapter(name, head, options, source)
        else:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
            model = getattr(transformers, f"AutoModelFor{head}").from_pretrained(name, **options)
        return (model if "device_map" in options else model.to(device)).eval(), tokenizer
    except Exception as error:  # the loaders raise many kinds, and each means the same to the user
        raise IrisauditError(
            f"The model {name!r} could not be loaded. Check {Option.MODEL} and its options; a gated model "
            f"needs HF_TOKEN. ({first_problem(error)[:200]})"
        ) from None


def _load_adapter(name: str, head: str, options: dict[str, Any], source: dict[str, Any]) -> tuple[Any, Any]:
    import peft

    adapted = getattr(peft, f"AutoPeftModelFor{head}").from_pretrained(name, **options)
    if has_file(name, "tokenizer_config.json", revision=options.get("revision")):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(adapted.active_peft_config.base_model_name_or_path)
    return adapted.merge_and_unload(), tokenizer


class TransformersBackend(SteppedBackend):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        if tuple(map(int, transformers.__version__.split(".")[:2])) < OLDEST_TRANSFORMERS:
            wanted = ".".join(map(str, OLDEST_TRANSFORMERS))
            raise IrisauditError(
                f"The transformers backend would give wrong replies with transformers {transformers.__version__}. "
                f'Run: pip install "transformers>={wanted}"'
            )
        options = dict(endpoint.options)
        self.device = str(options.pop("device", None) or best_device())
        template_options = options.pop("chat_template_kwargs", {})
        options.setdefault("dtype", best_dtype(self.device))
        self.model, tokenizer = load(str(endpoint.model), self.device, options)
        self.prompter = Prompter(tokenizer, str(endpoint.model), template_options)
        self.limit = int(getattr(self.model.config.get_text_config(), "max_position_embeddings", 1 << 30))
        self.batch_size = endpoint.batch_size or (GPU_ROWS if self.model.device.type == "cuda" else HOST_ROWS)
        ends = self.model.generation_config.eos_token_id
        ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._writer = GreedyWriter(self.prompter, ends, self.limit)
        self._first_calls: dict[int, Call] | None = {}  # the open ones, until the packed pass is checked on them
        self.batcher: Batcher
        if _can_pack(self.model) and self._packs_rightly():
            self.batcher = PackedBatcher(Decoder(self.model), self._writer, self.batch_size)
        else:
            self._pad()

    def _pad(self) -> None:
        self.batcher = PaddedBatcher(self.model, self._writer, 1 if must_run_alone(self.model) else self.batch_size)
        for number, call in (self._first_calls or {}).items():
            self.batcher.add(number, call)
        self._first_calls = None

    @property
    def busy(self) -> bool:
        return self.batcher.busy

    def add(self, number: int, call: Call) -> None:
        if self._first_calls is not None:
            self._first_calls[number] = call
        self.batcher.add(number, call)

    def step(self) -> list[tuple[int, Reply]]:
        if len(self._first_calls or ()) >= CALLS_WORTH_CHECKING:
            if not self._packs_rightly(self.batcher.prompts(probing.OWN_PROMPTS)):
                self.batcher.clear()
                self._pad()
            self._first_calls = None
        ended = self.batcher.step()
        if self._first_calls is not None:
            for number, _ in ended:
                del self._first_calls[number]
        return ended

    def close(self) -> None:
        self.batcher.clear()
        self._first_calls = self._first_calls and {}

    def _packs_rightly(self, own: Sequence[list[int]] = ()) -> bool:
        try:
            difference = probing.difference(self.model, Steps, probing.prompts(self.prompter.tokenizer, own))
            if difference <= probing.tolerance(self.model):
                return True
            problem = f"the answers' log-odds differ from the model's own by {difference:.2g}"
        except Exception as error:  # a release of transformers can change a layer in many ways
            problem = first_problem(error)[:120]
        self.notes.add(f"The model ran without packed batches, and so more slowly ({problem}).")
        return False


def _can_pack(model: Any) -> bool:
    return (
        model.config.model_type in FAMILIES
        and type(model).__module__.startswith("transformers.models.")  # a repository's own code could be anything
        and model.config._attn_implementation == "sdpa"  # any other is the user's choice
        and can_share_start(model)
        and {weights.device for weights in model.parameters()} == {model.device}
    )
