import inspect

import pytest

from mlcore.reporting.presenters.base import Presenter
from mlcore.reporting.presenters.registry import PRESENTERS
from mlcore.tasks.registry import TASKS


def test_every_task_has_a_presenter():
    assert PRESENTERS.keys() == TASKS.keys()


@pytest.mark.parametrize("task_name", PRESENTERS)
def test_presenter_defines_every_required_member(task_name):
    presenter_class = PRESENTERS[task_name]
    assert not inspect.isabstract(presenter_class)
    for name in inspect.get_annotations(Presenter):
        assert getattr(presenter_class, name)
