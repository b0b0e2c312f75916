"""Generate a command's flags from the fields of a pydantic model, so options are declared once."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from mlcore.option_specs import OptionSpec, Stage, build_option_specs
from mlcore.runtime.options import Options

Command = Callable[..., None]


def add_option_flags(options_class: type[Options]) -> Callable[[Command], Command]:
    """Return a decorator that adds a flag for each field of `options_class`.

    The command receives the flags in `**options`, with None for those that are unset.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own_parameters = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        specs = build_option_specs(options_class.model_fields).values()
        flags = [
            _build_flag(spec) for spec in sorted(specs, key=lambda spec: spec.stage == Stage.READ)
        ]
        command.__signature__ = signature.replace(parameters=own_parameters + flags)  # type: ignore[attr-defined]
        command.__annotations__ = {
            parameter.name: parameter.annotation for parameter in own_parameters + flags
        }
        return command

    return decorate


def _build_flag(spec: OptionSpec) -> inspect.Parameter:
    field = spec.field_info
    value_type: Any = list[str] if spec.is_collection else bool if spec.is_boolean else str
    help_text = f"{field.description}"
    if spec.choices:
        help_text += f" One of: {', '.join(spec.choices)}."
    if spec.is_collection:
        help_text += " Repeat for several."
    if value_type is str and field.default is not None:
        help_text += f" Default: {field.default}."
    option = typer.Option(
        help=help_text,
        metavar=None if value_type is bool else "VALUE",
        show_default=False,
        rich_help_panel="Reading the file" if spec.stage == Stage.READ else "Training",
    )
    annotation = Annotated[value_type | None, option]
    return inspect.Parameter(
        spec.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}
