"""Backends: messages in, text and the probabilities of chosen words out."""

from importlib import import_module
from importlib.util import find_spec

from irisaudit.backends.base import Backend, ClassifierEndpoint, Endpoint
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError

# name: (module, class, the extra that it needs). Imported on use, since each is slow to load.
BACKENDS = {
    "openai": ("openai.client", "OpenAIBackend", None),
    "transformers": ("local.transformers_model", "TransformersBackend", "local"),
    "vllm": ("local.vllm_engine", "VLLMBackend", "gpu"),
}
CLASSIFIERS = {
    "openai": ("openai.moderation", "ModerationBackend", None),
    "transformers": ("local.sequence_classifier", "SequenceClassifierBackend", "local"),
}


def default() -> str | None:
    """The backend of a new judge that names none: vLLM, where it is installed and has a GPU."""
    if find_spec("vllm") is None or find_spec("torch") is None:
        return None
    return "vllm" if import_module("torch").cuda.is_available() else None


def connect(endpoint: Endpoint) -> Backend:
    module, name, extra = (CLASSIFIERS if isinstance(endpoint, ClassifierEndpoint) else BACKENDS)[str(endpoint.backend)]
    if endpoint.replicas:
        module, name, extra = "local.replicas", "ReplicatedBackend", "ray"
    try:
        backend: Backend = getattr(import_module(f"{__name__}.{module}"), name)(endpoint)
    except ModuleNotFoundError as error:
        if extra is None:
            raise
        raise IrisauditError(
            f"{Option.REPLICAS if endpoint.replicas else f'The {endpoint.backend} backend'} needs {error.name}. "
            f'In irisaudit\'s checkout, run: pip install ".[{extra}]"'
        ) from None
    return backend
