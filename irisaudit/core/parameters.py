"""What a question or an action takes, in one form from which flags, keywords, controls and the manual are made."""

import dataclasses
import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.selection import MAJORITY, About, distinct
from irisaudit.core.wording import listed

REQUIRED: Any = inspect.Parameter.empty
Pairs = tuple[tuple[str, float], ...]  # a mapping from names to numbers that can be hashed


class Form(Enum):
    """What a user gives for a parameter."""

    SWITCH = auto()
    WHOLE = auto()
    NUMBER = auto()
    TEXT = auto()
    PATH = auto()
    NAMES = auto()
    WHOLES = auto()
    RANGE = auto()
    TEXT_BY_NAME = auto()
    VALUE_BY_NAME = auto()
    PATH_BY_SLOT = auto()


_FORMS: dict[object, Form] = {
    bool: Form.SWITCH, int: Form.WHOLE, float: Form.NUMBER, Pairs: Form.VALUE_BY_NAME, tuple[str, ...]: Form.NAMES,
    tuple[int, ...]: Form.WHOLES, Sequence[int]: Form.WHOLES, tuple[float, float]: Form.RANGE,
    Mapping[str, str]: Form.TEXT_BY_NAME,
}  # fmt: skip
_WANTED = {Form.NAMES: "names", Form.WHOLES: "a list of whole numbers", Form.VALUE_BY_NAME: "a number for each name"}


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    form: Form
    default: Any = None
    help: str = ""
    takes: str = ""  # what stands for its value in the help of a command
    label: str = ""  # of its control
    flag: str = ""
    choices: tuple[str, ...] = ()
    is_argument: bool = False  # it is given by its place

    def checked(self, value: Any) -> Any:
        """A value from Python in the form that a question keeps, which can be hashed."""
        if self.choices and value not in self.choices:
            raise IrisauditError(f"{self.name} is {listed(self.choices, 'or')}, and not {excerpt(value)}.")
        try:
            if self.form is Form.NAMES:
                value = distinct(value)
            elif value is not None and self.form in (Form.WHOLES, Form.VALUE_BY_NAME):
                value = tuple(value.items() if isinstance(value, Mapping) else value)
            hash(value)
        except TypeError:
            wanted = _WANTED.get(self.form, "one value")
            raise IrisauditError(f"{self.name} takes {wanted}, and not {excerpt(str(value))}.") from None
        return value


def _declared(name: str, hint: Any, default: Any, **said: Any) -> Parameter:
    kinds = [
        one for one in (get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]) if one is not NoneType
    ]
    origins = {get_origin(one) for one in kinds}
    if Iterable in origins:
        form = Form.NAMES
    elif os.PathLike in origins:
        form = Form.PATH_BY_SLOT if Mapping in origins else Form.PATH
    else:
        form = _FORMS.get(kinds[0], Form.VALUE_BY_NAME if Mapping in origins else Form.TEXT)
    return Parameter(name, form, default, choices=get_args(kinds[0]) if Literal in origins else (), **said)


def option(
    default: Any, help: str, *, label: str = "", takes: str = "", flag: str = "", is_argument: bool = False
) -> Any:
    """Declare a field of a question. The other arguments are those of `Parameter`."""
    said = {"help": help, "label": label, "takes": takes, "flag": flag, "is_argument": is_argument}
    return dataclasses.field(default=dataclasses.MISSING if default is REQUIRED else default, metadata=said)


def of_fields(question: type[Any]) -> list[Parameter]:
    hints = get_type_hints(question)
    return [
        _declared(
            one.name, hints[one.name], REQUIRED if one.default is dataclasses.MISSING else one.default, **one.metadata
        )
        for one in dataclasses.fields(question)
    ]


def of_selection(names: Iterable[str], about: About | None = About.BEHAVIORS) -> list[Parameter]:
    """The named fields of a `Selection`."""
    known = [
        (Option.BY, Form.NAMES, None, "Also give the figures for each value of this field. Several are crossed."),
        (Option.WHERE, Form.NAMES, None, "Only items with FIELD=VALUE, FIELD!=VALUE, FIELD>=NUMBER or FIELD<NUMBER."),
        (Option.REFERENCE, Form.TEXT, MAJORITY, "Whose labels count as the truth: majority, or one rater."),
        (Option.SCHEME, Form.TEXT, None, "Which scheme's labels to use, where the study has several."),
        (
            Option.ABOUT,
            Form.TEXT,
            about and about.value,
            "Whether intervals are about new behaviours or these responses.",
        ),
        (Option.OUTCOME, Form.TEXT, None, "What is asked, such as refused; by default success, or the named judge's."),
        (Option.INCLUDE_UNBLIND, Form.SWITCH, False, "Count labels made with a verdict in view."),
    ]
    choices = {Option.ABOUT: tuple(one.value for one in About)}
    return [
        Parameter(one.keyword, form, default, help, one.takes, one.label, choices=choices.get(one, ()))
        for one, form, default, help in known
        if one.keyword in names
    ]


def of_method(method: Callable[..., Any], shared: Iterable[Parameter] = ()) -> list[Parameter]:
    """Each with its line of the docstring. One that shares its line is declared elsewhere, among `shared`."""
    hints, known = get_type_hints(method), {one.name: one for one in shared}
    lines = dict(re.findall(r"^    \*?(\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(method) or "", re.MULTILINE))
    found = []
    for name, one in list(inspect.signature(method).parameters.items())[1:]:
        if name in known and name not in lines:
            found.append(dataclasses.replace(known[name], default=one.default))
        elif one.kind is not one.VAR_KEYWORD:
            hint = tuple[str, ...] if one.kind is one.VAR_POSITIONAL else hints[name]
            found.append(_declared(name, hint, one.default, help=" ".join(lines.get(name, "").split())))
    return found
