"""The `mlcore` command."""

from mlcore.cli.commands import commands
from mlcore.runtime.exceptions import exit_on_input_error


def main() -> None:
    with exit_on_input_error():
        commands()
