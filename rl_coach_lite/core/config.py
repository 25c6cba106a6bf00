"""`Config`, the base class of all settings."""

from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rl_coach_lite.core.errors import InputError, unknown

Share = Annotated[float, Field(ge=0, le=1)]
"""The type of a setting that is a number from 0 to 1."""
Function = TypeVar("Function", bound=Callable[..., Any])
Marker = TypeVar("Marker")
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def built_in(function: Function) -> Function:
    """A decorator that lets a stored config name one of this package's functions."""
    FUNCTIONS[function.__name__] = function
    return function


class Config(BaseModel):
    """A frozen, validated group of settings. A wrong setting raises `InputError`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        defer_build=True,
    )
    built_in: ClassVar[dict[str, type["Config"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("rl_coach_lite."):
            Config.built_in[cls.__name__] = cls

    def __init__(self, /, **settings: Any) -> None:
        kind = type(self)
        for name, value in settings.items():
            if name not in kind.model_fields:
                raise unknown(f"{kind.__name__} setting", name, kind.model_fields)
            # pydantic would take True for 1.
            if isinstance(value, bool) and not _allows_bool(kind.model_fields[name].annotation):
                raise InputError(f"{kind.__name__}.{name} cannot be {value}: it is not a switch.")
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError(explain(kind.__name__, error)) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some settings changed.

        Args:
            **changes: The new values, by the names of the settings.
        """
        return type(self)(**{**dict(self), **changes})


def _allows_bool(annotation: Any) -> bool:
    """Whether True and False are values of a type in their own right."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        return _allows_bool(arguments[0])
    if origin in (Union, UnionType):
        return any(_allows_bool(member) for member in arguments)
    if origin is Literal:
        return any(isinstance(choice, bool) for choice in arguments)
    return annotation in (bool, Any, object)


def marker_of(kind: type[Config], name: str, marker: type[Marker]) -> Marker | None:
    """The marker of that class in a setting's `Annotated[...]`, if there is one.

    A subclass that declares a setting again, to give it another default, keeps its markers.
    """
    for base in kind.__mro__:
        if issubclass(base, Config) and name in base.model_fields:
            for item in base.model_fields[name].metadata:
                if isinstance(item, marker):
                    return item
    return None


def explain(kind: str, error: ValidationError) -> str:
    """One sentence about the first setting that pydantic refused, in a config named `kind`."""
    problems = error.errors()
    first = problems[0]
    # A union reports one problem per member.
    reasons = dict.fromkeys(
        problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1]
    )
    reason = ", or ".join(reasons)
    if not first["loc"]:
        return f"{kind}: {reason}"
    if first["type"] == "missing" and len(first["loc"]) > 1:
        return f"{kind}.{first['loc'][0]} cannot be {first['input']!r}: it has too few entries."
    if first["type"] == "missing":
        return f"{kind} needs the setting {first['loc'][0]!r}."
    return f"{kind}.{first['loc'][0]} cannot be {first['input']!r}: {reason}."
