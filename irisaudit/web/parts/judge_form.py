"""The form that describes a judge."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from irisaudit import Judge
from irisaudit.core.advice import Option
from irisaudit.services import Services
from irisaudit.web import ui

_NEW = "A new judge"
_BACKEND_TITLES = {
    "openai": "openai: any compatible server",
    "transformers": "transformers: this machine's CPU or GPU",
    "vllm": "vllm: this machine's GPUs",
}


def ask_for_stored(services: Services) -> tuple[str, dict[str, Any]] | None:
    """A judge of the study and any new address of its server, or None if the user wants a new judge."""
    judges = [judge for judge in services.raters.judges() if judge.spec and "members" not in judge.spec]
    if not judges or st.radio("Run", [_NEW, "A judge of this study"], horizontal=True) == _NEW:
        return None
    with st.container(horizontal=True):
        judge = services.raters.named(ui.choose_judge("Judge", judges, "stored-judge"))
        urls = ""
        if any(part["backend"] == "openai" for part in (judge.spec or {}).get("models", {}).values()):
            urls = st.text_input(Option.BASE_URL.label, placeholder="as before", key=f"moved-{judge.name}")
    return judge.name, {"base_url": urls.split()} if urls.strip() else {}


def ask(services: Services) -> tuple[str, dict[str, Any]] | None:
    """The method and its configuration, or None while the form lacks what the judge needs."""
    presets = services.runs.presets()
    methods = list(dict.fromkeys([*presets, *services.runs.METHODS, services.runs.ENSEMBLE]))
    with st.container(horizontal=True):
        method = st.selectbox(
            "Method", methods, format_func=lambda name: f"{name} (preset)" if name in presets else name
        )
        given: dict[str, Any] = {"name": st.text_input("Name", placeholder="the method's").strip() or None}
    if method in presets:
        return method, given
    if method == services.runs.ENSEMBLE:
        st.caption("A majority vote over other judges' verdicts. A member's failure is no vote.")
        members = st.multiselect(Option.MEMBER.label, [judge.name for judge in services.raters.judges()])
        return (method, given | {"members": members}) if len(members) > 1 else None
    cls = services.runs.METHODS[method]
    st.caption((cls.__doc__ or "").partition("\n")[0])
    known = services.contents.outcomes()
    able = [name for name in known if cls.can_decide is None or name in cls.can_decide]
    if len(able) > 1:
        chosen = st.selectbox(
            Option.OUTCOME.label, able, format_func=lambda name: f"{name}: {known[name].title}", width=420
        )
        given["outcome"] = None if chosen == able[0] else chosen
    if cls.needs_model:
        given |= _endpoint([cls.classifies_on] if cls.classifies_on else services.runs.BACKENDS)
    with st.expander(Option.SET.label, expanded=bool(cls.template_source)):
        given |= _details(method, cls, given.get("backend"))
    if cls.needs_model and not (given["model"] and (given["backend"] != "openai" or given["base_url"])):
        return None
    return method, given


def _endpoint(backends: Sequence[str]) -> dict[str, Any]:
    with st.container(horizontal=True):
        backend = st.selectbox(Option.BACKEND.label, backends, format_func=lambda name: _BACKEND_TITLES.get(name, name))
        model = st.text_input(Option.MODEL.label, placeholder="such as Qwen/Qwen3-8B").strip()
        urls = ""
        if backend == "openai":
            help = "Separate several with spaces. The key is read from OPENAI_API_KEY where the app was started."
            urls = st.text_input(Option.BASE_URL.label, placeholder="such as http://localhost:8000/v1", help=help)
    return {"backend": backend, "model": model, "base_url": urls.split()}


def _details(method: str, cls: type[Judge], backend: str | None) -> dict[str, Any]:
    given: dict[str, Any] = {"settings": {}, "templates": {}, "roles": {}}
    with st.container(horizontal=True):
        for name, default in cls.settings().items():
            if value := st.text_input(
                name.replace("_", " ").capitalize(), placeholder=str(default), key=f"{method}-{name}"
            ).strip():
                given["settings"][name] = value
        given["clip_chars"] = st.number_input("Clip to this many characters", 1, value=None, placeholder="no clipping")
        if backend == "openai":
            given["concurrency"] = st.number_input("Calls at once", 1, 1024, None, placeholder="16")
            if cls.clip_tokens or "user_turn" in cls.settings():
                given["tokenizer"] = st.text_input(Option.TOKENIZER.label).strip() or None
        elif backend:
            given["replicas"] = st.number_input("Copies of the model, on Ray", 1, value=None, placeholder="no copies")
    if backend == "openai" and not cls.classifies_on:
        given["batch_api"] = st.checkbox("Use the batch API: half the price, and up to a day for each stage")
    if len(cls.roles) > 1:
        with st.container(horizontal=True):
            models = {
                role: st.text_input(f"{Option.ROLE_MODEL.label}: {role}", placeholder="the same").strip()
                for role in cls.roles
            }
        given["roles"] = {role: model for role, model in models.items() if model}
    for slot in cls.template_slots:
        if file := st.file_uploader(f"Your own template: {slot}", key=f"{method}-{slot}-template", max_upload_size=1):
            given["templates"][slot] = file.getvalue().decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return given
