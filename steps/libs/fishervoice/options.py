"""Options in Kaldi's manner, on a command line or in a conf file, declared by a function's signature.

Positional parameters are arguments; keyword-only ones are options, and a dataclass stands for
all of its fields. Each is `Annotated[type, "help"]`.
"""

import argparse
import dataclasses
import inspect
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, TypeVar, Union, get_args, get_origin

from fishervoice.utils.errors import InputError, error_context, require
from fishervoice.utils.streams import PathLike
from fishervoice.utils.text import read_settings

Options = TypeVar("Options")
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class UnrecordedOptions:
    """Marks options that do not affect the result, such as paths and sharding, which a manifest omits."""


# argparse shows the names of these three converters in its help and its errors.
def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError(text)
    return _BOOLEANS[text.lower()]


def number(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


def seed(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def _get_converter(value_type: Any) -> dict[str, Any]:
    """Return the arguments of argparse's add_argument for a type annotation."""
    if get_origin(value_type) in (Union, UnionType):
        (value_type,) = (member for member in get_args(value_type) if member is not NoneType)
    if get_origin(value_type) is Literal:
        return {"type": str.lower, "choices": get_args(value_type)}
    if get_origin(value_type) is list:
        return {**_get_converter(get_args(value_type)[0]), "nargs": "+"}
    if get_origin(value_type) is Sequence:  # One value each time that the option is given.
        return {**_get_converter(get_args(value_type)[0]), "action": "append"}
    return {"type": {bool: boolean, float: number}.get(value_type, value_type)}


def _format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _format_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_option_group(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)


class Parser(argparse.ArgumentParser):
    def __init__(self, function: Callable[..., Any], name: str, description: str | None = None) -> None:
        super().__init__(
            name, description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
        )
        self._switches: set[str] = set()
        self._input_flags: set[str] = set()
        self.help_texts: dict[str, str] = {}
        self._parameters = list(inspect.signature(function).parameters.values())
        positional = []
        for parameter in self._parameters:
            if _is_option_group(parameter):
                for field in inspect.signature(parameter.annotation).parameters.values():
                    self._add_option(field)
            elif parameter.kind is parameter.KEYWORD_ONLY or dataclasses.is_dataclass(function):
                self._add_option(parameter)
            else:
                positional.append(self._add_positional(parameter))
        self.usage = f"%(prog)s [options] {' '.join(positional)}"
        self.add_argument("--config", metavar="FILE", help="read --name=value lines first")

    def _add_positional(self, parameter: inspect.Parameter) -> str:
        value_type, help_text = get_args(parameter.annotation)
        settings = _get_converter(value_type)
        metavar = parameter.name.upper()
        if parameter.default is not parameter.empty:
            settings |= {"nargs": "?", "default": parameter.default}
        self.add_argument(parameter.name, metavar=metavar, help=help_text, **settings)
        return {"?": f"[{metavar}]", "+": f"{metavar}..."}.get(settings.get("nargs", ""), metavar)

    def _add_option(self, parameter: inspect.Parameter) -> None:
        value_type, help_text = get_args(parameter.annotation)
        settings = _get_converter(value_type)
        required = parameter.default is parameter.empty
        if parameter.name in ("srand", "seed"):
            settings["type"] = seed
        if value_type is bool:
            self._switches.add(_format_flag(parameter.name))
        if required or parameter.default not in (None, ""):
            help_text += " (required)" if required else f" (default: {_format_value(parameter.default)})"
        self.help_texts[_format_flag(parameter.name)] = help_text
        if "choices" not in settings:
            settings["metavar"] = settings["type"].__name__.upper()
        if "nargs" in settings:
            settings["action"] = "extend"
        if "action" not in settings and (settings["type"] in (str, Path) or parameter.name in ("channel", "track")):
            self._input_flags.add(_format_flag(parameter.name))
        default = None if required else parameter.default
        self.add_argument(
            _format_flag(parameter.name),
            default=default,
            required=required,
            help=help_text.replace("%", "%%"),
            **settings,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")

    def _require_single_inputs(self, argv: Sequence[str]) -> None:
        """Reject an input option that is repeated with another value. A later setting overrides, as in Kaldi."""
        values: dict[str, str] = {}
        for token, next_token in zip(argv, [*argv[1:], ""], strict=False):
            flag, has_value, value = token.partition("=")
            value = value if has_value else next_token
            if flag in self._input_flags and values.setdefault(flag, value) != value:
                self.error(f"{flag} takes one value, but got '{values[flag]}' and '{value}'")

    def _expand_argv(self, argv: Sequence[str]) -> Iterator[str]:
        """Yield the conf files' options and then the command line's, which so override them.

        A bare switch becomes true.
        """
        argv = [
            token.replace("_", "-", token.partition("=")[0].count("_")) if token[:2] == "--" else token
            for token in argv
        ]
        self._require_single_inputs(argv)
        configs = [argv[i + 1] for i, token in enumerate(argv[:-1]) if token == "--config"]
        configs += [token.removeprefix("--config=") for token in argv if token.startswith("--config=")]
        argv = [setting for config in configs for setting in read_settings(config)] + argv
        for token, next_token in zip(argv, [*argv[1:], ""], strict=False):
            is_bare_switch = token in self._switches and next_token.lower() not in ("true", "false")
            yield token + "=true" if is_bare_switch else token

    def parse_arguments(self, argv: Sequence[str]) -> dict[str, Any]:
        """Return the function's keyword arguments for a command line."""
        expanded_argv = list(self._expand_argv(argv))
        for flag in (token.partition("=")[0] for token in expanded_argv if token.startswith("--") and token != "--"):
            if flag not in self._option_string_actions:
                self.error(f"unknown option {flag}")
        values = vars(self.parse_intermixed_args(expanded_argv))
        return {
            parameter.name: parameter.annotation(
                **{field.name: values[field.name] for field in dataclasses.fields(parameter.annotation)}
            )
            if _is_option_group(parameter)
            else values[parameter.name]
            for parameter in self._parameters
        }


def read_options(value_type: Callable[..., Options], path: PathLike) -> Options:
    """Return the options dataclass that a conf file describes."""
    settings = read_settings(path)
    with error_context(path):
        return value_type(**Parser(value_type, "").parse_arguments(settings))


def read_flags(path: PathLike) -> dict[str, str]:
    """Return a conf file's options as {"--flag": "value"}. A bare switch is "true"."""
    settings = (setting.partition("=") for setting in read_settings(path))
    return {flag: value if has_value else "true" for flag, has_value, value in settings}


def select_flags(settings: Mapping[str, str], flags: Container[str]) -> dict[str, str]:
    """Return the entries of `settings` that are among `flags`."""
    return {flag: value for flag, value in settings.items() if flag in flags}


def list_flags(*option_types: Callable[..., object]) -> list[str]:
    """Return the command-line flags of these dataclasses' fields."""
    return [_format_flag(name) for option_type in option_types for name in inspect.signature(option_type).parameters]


def require_known_flags(flags: Iterable[str], known_flags: Container[str], location: object) -> None:
    """Raise InputError for a stored option that this version would not apply."""
    for flag in flags:
        require(
            flag in known_flags,
            f"{location} has the unknown option {flag}; upgrade fishervoice, or export the model with this version",
        )


def parse_settings(value_type: Callable[..., Options], settings: Mapping[str, str]) -> Options:
    """Return the options dataclass, from those entries of `settings` that it has fields for."""
    flags = [flag for flag in list_flags(value_type) if flag in settings]
    return value_type(**Parser(value_type, "").parse_arguments([f"{flag}={settings[flag]}" for flag in flags]))


def format_settings(values: Mapping[str, Any]) -> dict[str, str]:
    """Return {"--name": "value"}, with option dataclasses flattened, and without unset or unrecorded options."""
    settings: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, UnrecordedOptions):
            continue
        if dataclasses.is_dataclass(value):
            settings |= format_settings(vars(value))
        elif isinstance(value, float):
            settings[_format_flag(name)] = str(value).removesuffix(".0")
        elif value not in (None, ""):
            settings[_format_flag(name)] = _format_value(value)
    return settings
