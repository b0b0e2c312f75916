"""The registries of task classes and metrics, by name."""

from mlcore.tasks.base import Task
from mlcore.tasks.classification import Binary, Multiclass
from mlcore.tasks.clustering import Clustering
from mlcore.tasks.ranking import Ranking
from mlcore.tasks.regression import Regression

_TASK_CLASSES: tuple[type[Task], ...] = (Binary, Multiclass, Regression, Ranking, Clustering)
TASKS = {task.name: task for task in _TASK_CLASSES}
METRICS = {name: metric for task in _TASK_CLASSES for name, metric in task.metrics.items()}
