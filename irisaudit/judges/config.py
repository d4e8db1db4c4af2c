"""What a user says about a judge: flags, keyword arguments or a preset in irisaudit.toml."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import PositiveInt, ValidationError

from irisaudit import backends
from irisaudit.backends import BACKENDS
from irisaudit.backends.base import ClassifierEndpoint, Endpoint
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt, first_problem
from irisaudit.judges import templates
from irisaudit.judges.base import Threshold

PRESETS_FILE = "irisaudit.toml"
MAIN_TEMPLATE = ""  # stands for a method's first template


class JudgeConfig(Endpoint):
    method: str
    name: str | None = None
    preset: str | None = None
    outcome: str | None = None
    settings: dict[str, Any] = {}
    templates: dict[str, str] = {}  # their text
    roles: dict[str, dict[str, Any]] = {}  # per role, what differs from this endpoint
    members: tuple[str, ...] = ()
    clip_chars: PositiveInt | None = None
    threshold: Threshold | None = None  # the score from which it says success, in place of the method's own rule

    def endpoint(self, role: str, classifies_on: str | None = None) -> Endpoint:
        """The checked endpoint of one role."""
        given = self._as_given(role)
        if classifies_on is None:
            return _checked(given, self.method)
        if given.backend not in (None, classifies_on):
            raise IrisauditError(f"{self.method} runs only on the {classifies_on} backend. Leave out {Option.BACKEND}.")
        return _checked(ClassifierEndpoint.model_validate(given.model_dump() | {"backend": classifies_on}), self.method)

    def _as_given(self, role: str) -> Endpoint:
        shared = self.model_dump(include=set(Endpoint.model_fields))
        endpoint: Endpoint = _validated(Endpoint, shared | self.roles.get(role, {}))
        return endpoint


def resolve(method: str, study: Path, presets_file: Path | None = None, **given: Any) -> JudgeConfig:
    """Lay what the user gave over the preset of that name, if there is one."""
    values: dict[str, Any] = {"method": method}
    if presets_file and not presets_file.is_file():
        raise IrisauditError(f"There is no file {presets_file}. Check {Option.CONFIG}.")
    file, known = presets(study, presets_file)
    if file and method in known:
        values |= {"preset": method} | _normal(known[method], file.parent)
    for name, value in _normal(given, Path()).items():
        values[name] = values.get(name, {}) | value if isinstance(value, dict) else value
    config: JudgeConfig = _validated(JudgeConfig, values)
    return config


def presets(study: Path, file: Path | None = None) -> tuple[Path | None, dict[str, dict[str, Any]]]:
    """The presets in `file`, or else in the irisaudit.toml beside the study or in the current folder."""
    file = file or next((f for f in (study.with_name(PRESETS_FILE), Path(PRESETS_FILE)) if f.is_file()), None)
    if file is None:
        return None, {}
    try:
        text = file.read_text(encoding="utf-8-sig")
        found = (json.loads(text) if file.suffix == ".json" else tomllib.loads(text)).get("judges", {})
    except (ValueError, AttributeError) as error:
        raise IrisauditError(f"{file} cannot be read: {error}. Mend that line.") from None
    if not isinstance(found, dict) or not all(isinstance(preset, dict) for preset in found.values()):
        raise IrisauditError(f"{file} must hold each preset as a table, such as [judges.my-judge].")
    return file, found


def as_preset(config: JudgeConfig) -> str:
    """The judge as a file of presets, without this machine's addresses."""
    import tomli_w

    values = config.model_dump(mode="json", exclude={"name", "preset", "base_url"}, exclude_defaults=True)
    return tomli_w.dumps({"judges": {str(config.name): _without_nulls(values)}}, multiline_strings=True)


def _without_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in values.items() if value is not None}
    return {name: _without_nulls(value) if isinstance(value, dict) else value for name, value in given.items()}


def template_texts(files: object, folder: Path = Path()) -> dict[str, str]:
    """The text of one file, or of each slot's."""
    slots = files if isinstance(files, Mapping) else {MAIN_TEMPLATE: files}
    return {slot: templates.read(folder / str(file)) for slot, file in slots.items()}


def _normal(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Drop what is unset, read template files, and accept a bare model name for a role."""
    normal = {name: value for name, value in values.items() if value not in (None, [], (), {})}
    if files := normal.pop("template", None):
        normal["templates"] = template_texts(files, folder)
    if isinstance(roles := normal.get("roles"), Mapping):
        normal["roles"] = {role: {"model": part} if isinstance(part, str) else part for role, part in roles.items()}
    place, _, name = str(normal.get("method", "")).rpartition(":")
    if place.endswith(".py"):
        normal["method"] = f"{(folder / place).resolve()}:{name}"
    return normal


def _validated(model: type[Endpoint], values: Mapping[str, Any]) -> Any:
    _refuse_secrets(values)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise IrisauditError(f"The judge's {first_problem(error)}. See docs/judges.md for what it takes.") from None


def _refuse_secrets(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if re.fullmatch(r"(.*[_-])?(api[_-]?key|token|secret|password|authorization)", name, re.IGNORECASE):
            raise IrisauditError(
                f"{name} would be stored with the judge. Put keys in the environment: OPENAI_API_KEY, "
                "another variable that api_key_env names, or HF_TOKEN."
            )
        if isinstance(value, Mapping):
            _refuse_secrets(value)


def _leaves_backend_open(endpoint: Endpoint) -> bool:
    # With a server in the environment, the model could be meant for that, so the user must say.
    return bool(endpoint.model) and not (endpoint.backend or endpoint.base_url or os.environ.get("OPENAI_BASE_URL"))


def _checked(endpoint: Endpoint, method: str) -> Endpoint:
    urls = endpoint.base_url
    backend = backends.default() if _leaves_backend_open(endpoint) else endpoint.backend or ("openai" if urls else None)
    if backend not in BACKENDS:
        problem = f"There is no backend {excerpt(backend)}" if backend else f"The judge {method} needs a model"
        raise IrisauditError(f"{problem}. Give {Option.BACKEND} {'|'.join(BACKENDS)} and {Option.MODEL}.")
    if not endpoint.model:
        raise IrisauditError(f"The judge {method} needs a model. Give {Option.MODEL}.")
    if backend != "openai" and urls:
        raise IrisauditError(
            f"The {backend} backend runs in this process. For a server, use {Option.BACKEND('openai')}."
        )
    if backend == "openai" and endpoint.replicas:
        raise IrisauditError(
            f"{Option.REPLICAS} copies a model in this process. For several servers, repeat {Option.BASE_URL}."
        )
    if endpoint.batch_api and (backend != "openai" or len(urls) > 1 or isinstance(endpoint, ClassifierEndpoint)):
        raise IrisauditError(
            f"{Option.BATCH_API} is for a chat model at one {Option.BASE_URL}, such as https://api.openai.com/v1."
        )
    if backend == "openai":
        urls = urls or tuple(filter(None, [os.environ.get("OPENAI_BASE_URL")]))
        if not urls:
            raise IrisauditError(
                f"Name the server with {Option.BASE_URL}, such as http://localhost:8000/v1 or "
                "https://api.openai.com/v1."
            )
        if not all(map(_is_address, urls)):
            raise IrisauditError(f"{Option.BASE_URL} must be an address such as http://localhost:8000/v1.")
    return endpoint.model_copy(update={"backend": backend, "base_url": urls})


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False
