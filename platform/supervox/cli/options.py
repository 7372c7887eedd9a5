"""From the declared arguments of a function to the parameters of its command, and back."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from supervox.api.arguments import Option, options_of

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]


def taking(arguments: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these arguments. It gets them as one dict of keywords, before any parameters of its own."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        _, *own = inspect.signature(function).parameters.values()

        def command(**typed: Any) -> None:
            extra = {parameter.name: typed.pop(parameter.name) for parameter in own}
            function(keywords(arguments, typed), **extra)

        options = options_of(arguments)
        declared = inspect.signature(arguments).parameters.values()
        parameters = [
            _typed(found, options[found.name]) for found in declared if options[found.name].typed_as is not None
        ]
        parameters += [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
        command.__name__, command.__doc__ = function.__name__, function.__doc__
        vars(command)["__signature__"] = inspect.Signature(parameters)
        return command

    return decorate


def keywords(arguments: Any, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Turn what was typed into the keywords of the function. What was left out is left to its default."""
    options = options_of(arguments)
    given = {name: value for name, value in typed.items() if value not in (None, (), [])}
    return {
        name: parse_assignments(value, options[name].assigns) if options[name].assigns else value
        for name, value in given.items()
    }


def parse_assignments(assignments: list[str], assigns: str | None) -> dict[str, Any]:
    from supervox.recipes.loading import parse_choices, parse_override

    if assigns == "value":
        return dict(map(parse_override, assignments))
    choices: dict[str, list[Any]] = {}
    for name, values in map(parse_choices, assignments):
        choices.setdefault(name, []).extend(values)
    return choices


def _typed(parameter: inspect.Parameter, option: Option) -> inspect.Parameter:
    if parameter.kind is not parameter.KEYWORD_ONLY:
        return parameter.replace(annotation=Annotated[str, typer.Argument(help=option.help, metavar=option.metavar)])
    repeatable = option.typed_as == list[str]
    flag = option.flag or f"--{parameter.name.replace('_', '-')}"
    described = typer.Option(
        flag, metavar=option.metavar, help=f"{option.help} Repeatable." if repeatable else option.help
    )
    return parameter.replace(
        annotation=Annotated[option.typed_as, described], default=None if repeatable else parameter.default
    )
