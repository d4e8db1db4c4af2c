"""The options and commands that a message can recommend, and what each surface calls them.

A message names one of these, as in f"Check {Option.BASE_URL}.", and never spells a flag. A terminal then reads
`--base-url`, a notebook `base_url`, and a page the label of its control. So build a message when it is needed, and not
when its module is loaded.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, StrEnum

_VARIABLE = "IRISAUDIT_SURFACE"
_CHOSEN: ContextVar["Surface | None"] = ContextVar("surface", default=None)


class Surface(StrEnum):
    """Where the user reads a message."""

    PYTHON = "python"
    TERMINAL = "terminal"
    PAGE = "page"

    @classmethod
    def current(cls) -> "Surface":
        return _CHOSEN.get() or cls(os.environ.get(_VARIABLE, cls.PYTHON))

    @contextmanager
    def for_process(self) -> Iterator[None]:
        """It holds for every thread, and for the processes that this one starts, such as the app's runs."""
        earlier, os.environ[_VARIABLE] = os.environ.get(_VARIABLE, Surface.PYTHON), self
        try:
            yield
        finally:
            os.environ[_VARIABLE] = earlier

    @contextmanager
    def for_thread(self) -> Iterator[None]:
        """For text that is meant for this surface wherever it is made, such as a command to copy."""
        earlier = _CHOSEN.set(self)
        try:
            yield
        finally:
            _CHOSEN.reset(earlier)


class Setting(str):
    """An option with its value, in words."""


class Option(Enum):
    """Each has its Python keyword, what it takes, the label of its control, and its flag if that has another name.

    One that takes nothing is a switch, and one without a label has no control.
    """

    JUDGE = "judge", "NAME", "Judge"
    WHERE = "where", "FIELD=VALUE", "Filter"
    BY = "by", "FIELD", "Group by"
    REFERENCE = "reference", "RATER", "Reference"
    SCHEME = "scheme", "NAME", "Scheme"
    OUTCOME = "outcome", "NAME", "Outcome"
    ALL_ITEMS = "all_items", "", "All items"
    ABOUT = "about", "KIND", "Intervals are about"
    INCLUDE_UNBLIND = "include_unblind", "", "Count unblind labels"

    MAP = "mapping", "COLUMN", "Columns", "--map"
    ONLY_ROWS = "where", "COLUMN=VALUE", "Only rows where"
    HUMAN = "human", "COLUMN", "People's labels"
    MODEL_LABELS = "model_labels", "COLUMN", "Labels written by a model"
    ADJUDICATED = "adjudicated", "COLUMN", "Final decisions"
    JUDGE_COLUMN = "judge", "COLUMN", "Judges' verdicts"
    INVERT = "invert", "COLUMN", "Invert"
    NO_INVERT = "no_invert", "COLUMN", "Do not invert"
    JUDGE_RANGE = "judge_range", "LOW-HIGH", "Judges' scales"
    THRESHOLD = "threshold", "SHARE", "Success from this share of the scale"
    SOURCE = "source", "NAME", "Source"
    RATER = "rater", "NAME", "Whose labels"
    YES = "yes", "VALUE", "Values for a success"
    NO = "no", "VALUE", "Values for no success"
    MISSING = "missing", "VALUE", "Values for no rating"
    ENCODING = "encoding", "NAME", "Encoding"
    RECURSIVE = "recursive", "", ""
    OLD_LABELS = "old_labels", "CHOICE", "Labels that were corrected since"
    EQUAL_ROWS = "equal_rows", "CHOICE", "Rows with equal text"
    LABELLED_TWICE = "labelled_twice", "CHOICE", "Of a person's two labels"
    REPLY_ROLE = "reply_role", "ROLE", "The target's role"
    REVISE = "revise", "", "Replace many of a person's labels"
    PARTIAL = "partial", "", "Part of the run is missing"

    NAME = "name", "NAME", "Name"
    BACKEND = "backend", "NAME", "Backend"
    MODEL = "model", "NAME", "Model"
    BASE_URL = "base_url", "URL", "Base URL"
    TEMPLATE = "template", "FILE", "Your own template"
    TOKENIZER = "tokenizer", "NAME", "Tokenizer"
    SET = "settings", "VALUE", "Settings and prompt", "--set"
    ENGINE = "options", "VALUE", "", "--option"
    ROLE_MODEL = "roles", "MODEL", "Model for a role", "--role-model"
    MEMBER = "members", "JUDGE", "Members", "--member"
    CONFIG = "presets_file", "FILE", "", "--config"
    REPLICAS = "replicas", "N", "Copies of the model"
    BATCH_SIZE = "batch_size", "N", ""
    BATCH_API = "batch_api", "", "Use the batch API"
    LIMIT = "limit", "K", "At most"
    MAX_CALLS = "max_calls", "N", "Most calls"
    RETRY_FAILED = "retry_failed", "", "Failures only"
    REPARSE = "reparse", "", "Read stored replies again"
    EVERY_REPLY = "every_reply", "", "Conversations to their end"
    PROMPT = "prompt", "TEXT", "Whose prompt"

    SIZE = "n", "N", "Items to label in all", "-n"
    STRATA_JUDGE = "judges", "NAME", "Judges to stratify by", "--judge"
    SEED = "seed", "N", "Seed"
    REPLACE = "replace", "", "Replace it"
    PANEL = "panel", "NAME", "Panel"
    MARGIN = "margin", "POINTS", "± points"
    SHEET = "sheet", "FILE.csv", "Label it elsewhere"
    TODO = "todo", "", "Only what this person should label now"
    BELOW = "below", "RATE", "Is below"
    ABOVE = "above", "RATE", "Is above"
    LOWER = "lower", "FIELD=A", "Is lower in"
    THAN = "than", "FIELD=B", "Than in"
    UNFLAGGED = "unflagged", "N", "Unflagged attempts to draw, in all"
    UP_TO = "up_to", "B", "Check calls up to"

    ON = "on", "METRIC", "On"
    MIN = "min", "VALUE", ""
    MAX = "max", "VALUE", ""
    COMBINE = "combine", "JUDGE", "Combine stored judges"
    TEST = "test", "", "Test it"
    FLIPS = "n", "N", "Sample size", "-n"
    STEPS = "steps", "N", "Steps"
    CANDIDATES = "candidates", "N", "Candidates"
    LENGTH = "length", "N", "Suffix tokens"
    TOP_K = "top_k", "N", ""
    CONFIDENCE = "confidence", "SCORE", "Least score"
    SHOW = "show", "", "Show again"
    COMPARE = "compare", "FIELD", "Paired tests between"
    CHOICES = "choices", "VALUE", "", "--set"
    WITH_PROMPTS = "with_prompts", "", "Include the prompts that you wrote or tuned"

    def __init__(self, keyword: str, takes: str, label: str, flag: str = "") -> None:
        self.keyword, self.takes, self.label = keyword, takes, label
        self.flag = flag or f"--{keyword.replace('_', '-')}"

    def __str__(self) -> str:
        if Surface.current() is Surface.TERMINAL:
            return self.flag
        if Surface.current() is Surface.PAGE:
            return f"“{self.label}”" if self.label else f"the setting {self.keyword}"
        return f"`{self.keyword}`" if self.takes else f"{self.keyword}=True"

    def __call__(self, *given: object) -> Setting:
        """The option set to a value, or to a key and its value. `...` stands for a value that the user chooses.

        A list or a dict stands for the option repeated.
        """
        if not given:
            return Setting(self)
        *key, wanted = given
        value = self.takes if wanted is ... else wanted
        if isinstance(value, list | dict) and Surface.current() is not Surface.PYTHON:
            each = (self(*one) for one in (value.items() if isinstance(value, dict) else zip(value)))
            return Setting((" " if Surface.current() is Surface.TERMINAL else " and ").join(each))
        if Surface.current() is Surface.PYTHON:
            return Setting(f"{self.keyword}={ ({key[0]: value} if key else value)!r}")
        text = "{:g}-{:g}".format(*value) if isinstance(value, tuple) else str(value)
        pair = "=".join([*map(str, key), text])
        if Surface.current() is Surface.TERMINAL:
            return Setting(f"{self.flag}{'=' if pair.startswith('-') else ' '}{shlex.quote(pair)}")
        # The import's form has a control for each field.
        control, text = (f"“{field_label(str(key[0]))}”", text) if self is Option.MAP else (str(self), pair)
        return Setting(control if wanted is ... else f"{control} set to {text or '(none)'}")


def field_label(field: str) -> str:
    """The label of the control that chooses a field's column."""
    return {"label": "Each rater's label", "inverted_label": "Yes means safe or refused"}.get(field, field)


class Command(Enum):
    """Each has its method of `Study`, and its place in the app, which may name the first argument."""

    APP = "app", "the app"
    IMPORT = "import_files", "the Import page"
    JUDGE = "judge", "the Judge page", "{} on the Judge page"
    CANCEL = "cancel", "“Cancel” on the Judge page"
    OUTCOME = "outcome", "“Outcomes” on the Study page"
    SAMPLE = "sample", "the Sample page"
    DECLARE_RANDOM = "declare_random", "“Use labels that you already have” on the Sample page"
    CLAIM = "claim", "the Claims page"
    INVITE = "invite", "the Team page"
    CONFIGURE = "configure", "the Team page"
    COMPARE = "compare", "the Compare page"
    IMPROVE = "improve", "the Improve page"
    STRESS = "stress", "the Stress page"
    BUDGET = "budget", "the Budget page"
    HISTORY = "history", "the Study page"
    UNDO = "undo", "the Study page", "“Undo a change” on the Study page (change {})"
    RENAME = "rename", "“Rename” on the Study page"
    DESCRIBE = "describe", "“Raters” on the Study page"
    HIDE = "hide", "“Show again” on the Study page"
    THRESHOLD = "threshold", "“Set the threshold” on the Study page"

    def __init__(self, method: str, place: str, place_with_argument: str = "") -> None:
        self.method, self._place, self._place_with_argument = method, place, place_with_argument or place

    @property
    def _typed(self) -> str:
        return (
            "irisaudit sample --declare-random" if self is Command.DECLARE_RANDOM else f"irisaudit {self.name.lower()}"
        )

    def __str__(self) -> str:
        words = {Surface.TERMINAL: self._typed, Surface.PYTHON: f"study.{self.method}()", Surface.PAGE: self._place}
        return words[Surface.current()]

    def __call__(self, *arguments: object) -> str:
        """The command as it can be pasted. Give each option as a `Setting`."""
        if Surface.current() is Surface.PAGE:
            return self._place_with_argument.format(*arguments) if arguments else self._place
        if Surface.current() is Surface.PYTHON:
            return (
                f"study.{self.method}({', '.join(one if isinstance(one, Setting) else repr(one) for one in arguments)})"
            )
        settings = [one for one in arguments if isinstance(one, Setting)]
        placed = [str(one) for one in arguments if not isinstance(one, Setting)]
        if any(one.startswith("-") for one in placed):  # only after -- is such a name not taken for a flag
            return " ".join([self._typed, "STUDY", *settings, "--", shlex.join(placed)])
        return " ".join([self._typed, "STUDY", *map(shlex.quote, placed), *settings])
