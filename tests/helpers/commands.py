"""Run the `mlcore` command in the test's process."""

import sys
from unittest import mock

import pytest

from mlcore.cli import main


def run_command(*arguments, status=0):
    with (
        mock.patch.object(sys, "argv", ["mlcore", *map(str, arguments)]),
        pytest.raises(SystemExit) as raised,
    ):
        main()
    assert raised.value.code == status
