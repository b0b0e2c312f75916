"""The registry of presenters, by task name."""

from typing import Any

from mlcore.reporting.presenters.base import Presenter
from mlcore.reporting.presenters.binary import BinaryPresenter
from mlcore.reporting.presenters.clustering import ClusteringPresenter
from mlcore.reporting.presenters.multiclass import MulticlassPresenter
from mlcore.reporting.presenters.ranking import RankingPresenter
from mlcore.reporting.presenters.regression import RegressionPresenter
from mlcore.run import Run

PRESENTERS: dict[str, type[Presenter[Any]]] = {
    "binary": BinaryPresenter,
    "multiclass": MulticlassPresenter,
    "regression": RegressionPresenter,
    "ranking": RankingPresenter,
    "clustering": ClusteringPresenter,
}


def get_presenter(run: Run) -> Presenter[Any]:
    return PRESENTERS[run.task.name](run)
