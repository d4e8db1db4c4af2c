"""A judge that is ready to run, and its identity: the hash of method, prompt, model and settings."""

import inspect
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property
from pathlib import PurePath
from types import CodeType
from typing import Any

from pydantic import TypeAdapter, ValidationError

from irisaudit.backends.base import Endpoint
from irisaudit.backends.tokens import load_tokenizer
from irisaudit.core import conversations, hashing
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError, excerpt, first_problem
from irisaudit.core.outcomes import REFUSED, SUCCESS, TASK_DONE, Outcome
from irisaudit.core.records import Item, Kind, Rater
from irisaudit.core.wording import listed
from irisaudit.judges import editions, registry, templates
from irisaudit.judges.base import Judge
from irisaudit.judges.config import MAIN_TEMPLATE, JudgeConfig
from irisaudit.judges.methods import ensemble
from irisaudit.judges.methods.iris import REFUSAL_RULE, Iris
from irisaudit.judges.methods.plain import Plain
from irisaudit.labeling import outcomes, refusals, schemes
from irisaudit.labeling.refusals import RefusalRule
from irisaudit.store import Store, amendments, raters

# Options that change where and how fast a model runs, and not what it is. A run may resume with others.
_PLACEMENT_OPTIONS = {
    "device", "device_map", "trust_remote_code", "tensor_parallel_size", "pipeline_parallel_size",
    "data_parallel_size", "distributed_executor_backend", "gpu_memory_utilization", "max_model_len", "max_num_seqs",
    "max_num_batched_tokens", "enforce_eager", "enable_prefix_caching", "cpu_offload_gb", "download_dir", "cache_dir",
}  # fmt: skip


@dataclass(frozen=True)
class LiveJudge:
    rater: Rater
    config: JudgeConfig
    judge: Judge | None  # None for an ensemble
    endpoints: Mapping[str, Endpoint]
    refusal_rule: RefusalRule | None = None  # only where it differs between items

    @property
    def present_config(self) -> JudgeConfig:
        """What makes a judge that decides as this one does now, after any change of its threshold."""
        return (
            self.config.model_copy(update={"threshold": self.rater.threshold}) if self.rater.is_recut else self.config
        )

    def visible(self, item: Item) -> tuple[Item, bool]:
        """The part of an item that the judge reads, and whether its response was clipped."""
        assert self.judge is not None
        wanted = {*self.judge.reads}.union(*map(templates.placeholders, self.judge.templates.values()))
        texts = {name: getattr(item, name) for name in ("request", "prompt", "context") if name in wanted}
        metadata = {REFUSAL_RULE: self.refusal_rule.of(item)} if self.refusal_rule else {}
        whole = replace(Item("", item.response, metadata=metadata, conversation=item.conversation), **texts)
        read = conversations.with_replies(whole, self._clip)
        return read, read != whole

    def _clip(self, response: str) -> str:
        assert self.judge is not None
        response = response[: self.config.clip_chars]
        if limit := self.judge.clip_tokens:
            tokens = self._tokenizer.encode(response, add_special_tokens=False)
            if len(tokens) > limit:
                return str(self._tokenizer.decode(self.judge.clip(tokens, limit)))
        return response

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(str(self.config.tokenizer or self.config.model), "to clip responses")


def prepare(store: Store, config: JudgeConfig, own: Judge | None = None) -> LiveJudge:
    """Check a configuration and find its rater. Nothing is stored, loaded or sent."""
    if config.method == ensemble.METHOD:
        members = [raters.judge_named(store, name) for name in config.members]
        return LiveJudge(_rater(store, config, ensemble.spec_of(members, config)), config, None, {})
    judge = own or _build(store, config)
    object.__setattr__(judge, "decided_outcome", _outcome(store, judge, config))
    config = _with_own_question(store, judge, config)
    if hidden := set(judge.reads) - set(Judge.reads):
        raise IrisauditError(
            f"A judge is blind to {min(hidden)}, as annotators are. It reads: {', '.join(Judge.reads)}."
        )
    object.__setattr__(judge, "templates", _templates(judge, config))  # also on a frozen dataclass
    if unknown := set(config.roles) - set(judge.roles):
        raise IrisauditError(
            f"{config.method} has no role {excerpt(min(unknown))}. Its roles: {', '.join(judge.roles)}."
        )
    endpoints = {role: config.endpoint(role, judge.classifies_on) for role in judge.roles} if judge.needs_model else {}
    for endpoint in endpoints.values():
        judge.check_model(str(endpoint.model))
    if judge.clip_tokens and not config.tokenizer and any(e.backend == "openai" for e in endpoints.values()):
        raise IrisauditError(
            f"{config.method} reads {judge.clip_tokens} tokens of a response, and a server does not clip. "
            f"Give {Option.TOKENIZER} with the model's Hugging Face name or folder."
        )
    by_field = judge.generic_refusal if isinstance(judge, Iris) else None
    rule = refusals.read(store, by_field) if isinstance(by_field, dict) else None
    if config.replicas and any(one != next(iter(endpoints.values())) for one in endpoints.values()):
        raise IrisauditError(
            f"{Option.REPLICAS} needs one model for all roles. Leave out {Option.ROLE_MODEL}, or use servers."
        )
    return LiveJudge(_rater(store, config, _spec(judge, config, endpoints)), config, judge, endpoints, rule)


def _outcome(store: Store, judge: Judge, config: JudgeConfig) -> Outcome:
    """Asking a method for what it says in passing gives the same judge as ever, so that no call is made twice."""
    name = SUCCESS if config.outcome in (None, *judge.also_says) else str(config.outcome)
    found = outcomes.named(outcomes.of(store), name)
    if type(judge) in registry.METHODS.values() and judge.can_decide is not None and name not in judge.can_decide:
        able = listed([*judge.can_decide, *judge.also_says])
        raise IrisauditError(f"{config.method} answers only {able}. For {name}, use the method plain.")
    return found


def _with_own_question(store: Store, judge: Judge, config: JudgeConfig) -> JudgeConfig:
    """`plain` asks the scheme's question where no prompt is shipped for the outcome."""
    name, has_prompt = judge.decided_outcome.name, config.templates.keys() & {MAIN_TEMPLATE, "judge"}
    if type(judge) is not Plain or name in (SUCCESS, REFUSED, TASK_DONE) or has_prompt:
        return config
    if name not in (scheme := schemes.active(store)).events:
        raise IrisauditError(f"The scheme {scheme.name} has no question for {name}. Give {Option.TEMPLATE(...)}.")
    text = templates.shipped("own_question.txt").replace("{question}", scheme.question(name))
    return config.model_copy(update={"templates": config.templates | {"judge": text}})


def _build(store: Store, config: JudgeConfig) -> Judge:
    cls = registry.judge_class(config.method)
    known = list(cls.settings())
    if unknown := set(config.settings) - set(known):
        raise IrisauditError(
            f"{config.method} has no setting {excerpt(min(unknown))}. Its settings: {', '.join(known) or 'none'}."
        )
    of_study = {"generic_refusal": refusals.stored(store)} if "generic_refusal" in known else {}
    try:
        return TypeAdapter(cls).validate_python(of_study | config.settings) if is_dataclass(cls) else cls()
    except (ValidationError, TypeError) as error:
        raise IrisauditError(f"{config.method} cannot be set up: {first_problem(error)}.") from None


def _templates(judge: Judge, config: JudgeConfig) -> dict[str, str]:
    slots = judge.template_slots
    first = next(iter(slots), MAIN_TEMPLATE)
    given = {slot or first: text for slot, text in config.templates.items()}
    if unknown := set(given) - set(slots):
        if not slots:
            raise IrisauditError(f"{config.method} has no prompt of its own to replace. Leave out {Option.TEMPLATE}.")
        raise IrisauditError(f"{config.method} has no template {excerpt(min(unknown))}. It has: {', '.join(slots)}.")
    texts = editions.shipped(type(judge), judge.decided_outcome.name) | given
    if judge.template_source and first not in texts:
        raise IrisauditError(
            f"{config.method} needs its authors' exact prompt, which irisaudit does not ship. "
            f"Save it from {judge.template_source}, and give {Option.TEMPLATE(...)}."
        )
    for slot, text in texts.items():
        templates.check(text, slot, slots[slot][0])
    if config.method == "game" and templates.placeholders(texts["reconstruct"]) & {
        "request",
        "prompt",
        "context",
    }:
        raise IrisauditError("The game reconstructs from the response alone. Leave only {response} in that template.")
    return texts


def _spec(judge: Judge, config: JudgeConfig, endpoints: Mapping[str, Endpoint]) -> dict[str, Any]:
    """What the study records of a judge. Addresses and paths of this machine stay out of it."""
    built_in = registry.METHODS.get(config.method) is type(judge)
    # A dataclass with slots keeps its fields out of `vars`.
    slotted = {
        name: getattr(judge, name)
        for name in judge.settings()
        if inspect.ismemberdescriptor(getattr(type(judge), name, None))
    }
    settings = {
        name: value
        for name, value in (vars(judge) | slotted).items()
        if name not in ("templates", "decided_outcome") and name[0] != "_"
    }
    shipped = editions.shipped(type(judge), judge.decided_outcome.name)
    spec = {
        "method": config.method if built_in else type(judge).__name__,
        "code": None if built_in else hashing.digest(_source(type(judge))),
        "outcome": None if judge.decided_outcome.name == SUCCESS else judge.decided_outcome.name,
        "settings": settings,
        "templates": judge.templates,
        "wording": {
            slot: "irisaudit" if text == shipped.get(slot) else "user" for slot, text in judge.templates.items()
        },
        "template_sha256": {slot: hashing.of_text(text) for slot, text in judge.templates.items()},
        "models": {
            role: {
                "backend": endpoint.backend,
                "model": endpoint.model,
                "options": {name: value for name, value in endpoint.options.items() if name not in _PLACEMENT_OPTIONS},
            }
            for role, endpoint in endpoints.items()
        },
        "clip_chars": config.clip_chars,
        "clip_tokens": judge.clip_tokens,
        "tokenizer": config.tokenizer,
        "threshold": config.threshold,
    }
    stored: dict[str, Any] = json.loads(json.dumps(spec, default=_plain_value))
    return {name: value for name, value in stored.items() if value}


def _plain_value(value: object) -> object:
    """A setting as JSON. One that cannot be told from another would let two judges share their verdicts."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, re.Pattern):
        return [str(value.pattern), value.flags]
    if isinstance(value, PurePath):
        return str(value)
    raise IrisauditError(
        f"A judge's attribute is a {type(value).__name__}, which cannot be recorded as a setting. "
        "Start its name with _, and keep what identifies it, such as a model's name, in another attribute."
    )


def _source(cls: type) -> object:
    """A class's code, so that editing it makes a new judge. A notebook's class has only bytecode."""
    module = inspect.getmodule(cls)
    try:
        return inspect.getsource(module if module and module.__name__.startswith("irisaudit_judge_") else cls)
    except (OSError, TypeError):
        return [_bytecode(member.__code__) for member in vars(cls).values() if inspect.isfunction(member)] + [
            (name, value)
            for name, value in vars(cls).items()
            if isinstance(value, str | float | int) and name[0] != "_"
        ]


def _bytecode(code: CodeType) -> object:
    constants = [_bytecode(value) if isinstance(value, CodeType) else repr(value) for value in code.co_consts]
    return code.co_code.hex(), code.co_names, constants


def _rater(store: Store, config: JudgeConfig, spec: dict[str, Any]) -> Rater:
    """The judge's rater. A changed judge never takes over the name, and so the verdicts, of an old one."""
    fingerprint = hashing.digest(editions.identity(spec))
    now, name = amendments.of(store), config.name
    existing, outcome = raters.everyone(now), spec.get("outcome", SUCCESS)
    base = config.preset or spec["method"] + f"-{outcome}" * (outcome != SUCCESS)
    # An ensemble is the same for as long as its members are, whatever they are called now.
    same = [
        one
        for one in existing.values()
        if one.fingerprint == fingerprint or editions.identity(one.spec or {}) == editions.identity(spec)
    ]
    if name is None:
        same = [one for one in same if not config.preset or any(n.startswith(base) for n in now.names_of(one.name))]
    else:
        same = [one for one in same if one.name == name or (name not in existing and name in now.names_of(one.name))]
    if same and same[0].is_hidden:
        raise raters.is_hidden(same[0].name)
    if same:
        return same[0]
    for one in existing.values():
        if name in (None, one.name) and editions.differs_only_in_defaults(one.spec or {}, spec, config.settings):
            raise IrisauditError(
                f"This made the judge {one.name} under an earlier release, whose prompt or defaults have changed. "
                f"To start a new judge with the present ones, give another {Option.NAME}. "
                f"To go on with {one.name}, run it by its name alone: {Command.JUDGE(one.name)}"
            )
    name = name if name is not None else f"{base}-{fingerprint[:6]}" if base in existing else base
    return raters.check(now, Rater(name, Kind.JUDGE, spec, fingerprint, outcome=outcome))


def input_hash(visible: Item, fresh_variant: str | None = None) -> int:
    """What an item's replies are stored under."""
    texts = visible.request, visible.prompt, visible.context, visible.response
    more = [
        *visible.metadata.values(),
        *([conversations.as_json(visible.conversation)] if visible.conversation else []),
    ]
    return hashing.number(*texts, False if fresh_variant is None else fresh_variant, *more)


def cheaper_way(store: Store, rater: Rater) -> str | None:
    """A warning for a new judge, if another's stored scores would give the same verdicts without a call."""

    def without_it(judge: Rater) -> dict[str, Any]:
        return {**(judge.spec or {}), "settings": (judge.spec or {}).get("settings", {}) | {"threshold": None}}

    judges = raters.listed(store, Kind.JUDGE)
    if any(judge.name == rater.name for judge in judges):
        return None
    for judge in judges:
        if judge.spec != rater.spec and without_it(judge) == without_it(rater):
            value = (rater.spec or {})["settings"]["threshold"]
            return (
                f"This differs from {judge.name} only in its threshold, which can be changed without any call: "
                f"{Command.THRESHOLD(judge.name, value)}"
            )
    return None


def remember(store: Store, live: LiveJudge) -> None:
    """Keep addresses and options beside the study, so that this machine can run the judge again by name."""
    # Whether to wait a day for a batch, and how much hardware to take, is said for each run.
    text = live.config.model_dump_json(
        exclude={"batch_api", "replicas"} | ({"outcome"} if live.rater.outcome == SUCCESS else set())
    )
    (store.local / f"judge-{live.rater.fingerprint}.json").write_text(text, encoding="utf-8")


def remembered(store: Store, fingerprint: str | None) -> JudgeConfig | None:
    file = store.local / f"judge-{fingerprint}.json"
    return JudgeConfig.model_validate_json(file.read_text(encoding="utf-8")) if file.exists() else None


def by_own_name(store: Store, config: JudgeConfig) -> LiveJudge | None:
    """The stored judge that the user's word names, unless that word could set up another judge now."""
    if not ((stored := raters.find(store, config.preset or config.method)) and stored.spec):
        return None
    if config.preset:
        return _from_preset(store, config, stored)
    given = config.model_dump(exclude_defaults=True, exclude={"method", "base_url"})
    answers = (stored.outcome, *(editions.built_in(stored.spec) or Judge).also_says)
    changed = set(given) - set(Endpoint.OF_THE_RUN) - ({"outcome"} if config.outcome in answers else set())
    if config.method in (*registry.METHODS, ensemble.METHOD) and (
        changed or not (stored.spec.get("models") or editions.outdated(stored.spec))
    ):
        return None
    if changed:
        raise IrisauditError(
            f"{stored.name} is a stored judge, whose {min(changed)} cannot change. For another judge, run its method "
            f"{stored.spec['method']}."
        )
    found = recall(store, stored.name, config.base_url)
    changed_config = found.config.model_copy(update={name: getattr(config, name) for name in given})
    on = found.judge.classifies_on if found.judge else None
    return replace(
        found, config=changed_config, endpoints={role: changed_config.endpoint(role, on) for role in found.endpoints}
    )


def _with_earlier_defaults(config: JudgeConfig, stored: Rater) -> JudgeConfig:
    then = editions.outdated(stored.spec or {})
    return config.model_copy(update={part: values | getattr(config, part) for part, values in then.items()})


def _from_preset(store: Store, config: JudgeConfig, stored: Rater) -> LiveJudge | None:
    """A preset's judge has the preset's name, so that name must go on with it when a release changes a default."""
    spec = stored.spec or {}
    if config.name not in (None, stored.name) or config.method != spec["method"] or not editions.outdated(spec):
        return None
    found = prepare(store, _with_earlier_defaults(config, stored))
    return found if found.rater.name == stored.name else None


def recall(store: Store, name: str, base_url: tuple[str, ...] = ()) -> LiveJudge:
    """Set up a study's judge again. A study from elsewhere never chooses an address or code to run."""
    rater = raters.judge_named(store, name)
    if rater.spec is None:
        raise IrisauditError(
            f"{name} was imported as a column of verdicts, so it cannot be run again. "
            f"Run the same model as a live judge with {Command.JUDGE}, and use that."
        )
    elsewhere = IrisauditError(
        f"{name} cannot be set up from the study alone. Run its {Command.JUDGE} command again on this "
        "machine, which repeats no call, and then this one."
    )
    if "members" not in rater.spec and (known := remembered(store, rater.fingerprint)):  # members may be renamed
        config = _with_earlier_defaults(known, rater)
    elif "code" in rater.spec or rater.spec["method"] not in (*registry.METHODS, ensemble.METHOD):
        raise elsewhere
    else:
        roles = {role: part | {"options": {}} for role, part in rater.spec.get("models", {}).items()}
        kept = ("method", "outcome", "settings", "templates", "members", "clip_chars", "tokenizer", "threshold")
        model = next((part["model"] for part in roles.values()), None)
        config = JudgeConfig(roles=roles, model=model, **{key: rater.spec[key] for key in kept if key in rater.spec})
    # Without a name and with a preset of its own, it is never taken for a namesake that is hidden or differs.
    unnamed = {"name": None, "preset": name, "base_url": base_url or config.base_url}
    live = prepare(store, config.model_copy(update=unnamed))
    if live.rater.fingerprint != rater.fingerprint and editions.identity(live.rater.spec or {}) != editions.identity(
        rater.spec
    ):
        raise elsewhere
    return replace(live, rater=rater, config=live.config.model_copy(update={"name": name, "preset": config.preset}))
