"""Generate train.py from the fitted pipeline and its template, with the arrays that it loads."""

import functools
import inspect
import io
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline

from mlcore.bundle.estimator_code import CodeGenerator
from mlcore.models.conformal import MAX_SCALE_MODEL_ROWS, RESIDUAL_OFFSET_FRACTION
from mlcore.models.pipeline_view import PipelineView
from mlcore.models.sample_weights import fit_weighted
from mlcore.run import Run
from mlcore.runtime.conditions import match_value
from mlcore.tasks.classification import Binary, Classification
from mlcore.training.full_refit import select_deployment_rows


@dataclass(frozen=True)
class _TargetCode:
    code: str  # An expression for the target of the rows of `table`.
    uses_format_cell: bool = False


@dataclass(frozen=True)
class _ScaleModelCode:
    estimator_code: str
    preprocessor_code: str | None  # None if a clone of the model's preprocessor is equivalent.
    is_weighted: bool


@functools.cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mlcore.bundle"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["repr"] = repr
    return environment.get_template("train.py.jinja")


def _generate_target_code(run: Run, generator: CodeGenerator) -> _TargetCode:
    column_code = f"table[{run.plan.target!r}]"
    column = run.prepared_data.table.frame[run.plan.target]
    predicate = run.plan.yes_if
    if predicate is None:
        dtype = type(run.task.classes[0]) if isinstance(run.task, Classification) else float
        if dtype.__name__ == "str" and column.dtype.kind == "f":
            code = f"{column_code}.map(format_cell).to_numpy(dtype=str)"
            return _TargetCode(code, uses_format_cell=True)
        return _TargetCode(f"{column_code}.to_numpy(dtype={dtype.__name__})")
    is_date = column.dtype.kind == "M"
    if predicate.sign in ("=", "!="):
        unique_values = column.dropna().unique().tolist()
        values = [match_value(value, unique_values, "value") for value in predicate.values]
        values_code = generator.format_expression(list(map(str, values)) if is_date else values)
        negation = "~" if predicate.sign == "!=" else ""
        condition_code = f"{negation}{column_code}.isin({values_code})"
    else:
        bound = predicate.values[0] if is_date else float(predicate.values[0])
        condition_code = f"{column_code} {predicate.sign} {generator.format_expression(bound)}"
    return _TargetCode(f'np.where({condition_code}, "yes", "no")')


def _generate_scale_model_code(
    run: Run, scale_model: Any, generator: CodeGenerator
) -> _ScaleModelCode:
    """Return the code of the prediction interval's `scale_model`, and register its arrays."""
    split = run.prepared_data.split
    validation_set, out_of_fold = run.out_of_fold_results
    sample_indices = validation_set.sample_indices(MAX_SCALE_MODEL_ROWS, run.plan.seed)
    generator.arrays |= {
        "training": split.train_indices,
        "validated": split.out_of_fold_indices[sample_indices],
        "out_of_fold": out_of_fold[sample_indices],
    }
    if validation_set.weights is not None:
        generator.arrays["validated_weights"] = validation_set.weights[sample_indices]
    if run.plan.refit:
        preprocessor = clone(PipelineView.from_run(run).preprocessor)
        preprocessor_code = generator.format_expression(preprocessor)
    else:
        preprocessor_code = None
        generator.register_import("sklearn.base", "clone")
    return _ScaleModelCode(
        generator.format_expression(clone(scale_model)),
        preprocessor_code,
        is_weighted=validation_set.weights is not None,
    )


def _has_lbfgs_network(pipeline: Pipeline) -> bool:
    return any(
        isinstance(component, MLPClassifier | MLPRegressor) and component.solver == "lbfgs"
        for component in pipeline.get_params().values()
    )


def build_train_script(run: Run) -> tuple[str, bytes]:
    """Return the source of the train.py that rebuilds `run.deployed`, and its rows.npz."""
    generator = CodeGenerator()
    view = PipelineView.from_run(run.deployed)
    estimator = view.estimator
    threshold_classifier = None
    if isinstance(run.task, Binary):
        # As in training, the script adds the threshold after the fit.
        threshold_classifier = view.estimator
        estimator = threshold_classifier.estimator
        generator.register_class(type(threshold_classifier))
    pipeline = clone(Pipeline([("prepare", view.preprocessor), ("model", estimator)]))
    model_code = generator.format_expression(pipeline)

    row_indices, dataset = select_deployment_rows(run)
    generator.arrays["fitted"] = row_indices
    fit_weighted_code = None
    if (weights := run.task.compute_fit_weights(dataset)) is not None:
        fit_weighted_code = inspect.getsource(fit_weighted).rstrip()
        generator.arrays["weights"] = weights
        generator.register_import("sklearn", "config_context")
        generator.register_import("sklearn.utils.validation", "has_fit_parameter")

    interval_code = None
    scale_model_code = None
    if interval := getattr(run.model, "interval_", None):
        constants = {key: interval[key] for key in ("level", "factor", "floor")}
        interval_code = generator.format_expression(constants | {"spread": None, "prepare": None})
        if interval["spread"] is not None:
            scale_model_code = _generate_scale_model_code(run, interval["spread"], generator)

    source = _load_template().render(
        target=_generate_target_code(run, generator) if run.task.is_supervised else None,
        columns_code=generator.format_expression(run.features),
        model_code=model_code,
        fit_weighted_code=fit_weighted_code,
        threshold_classifier=threshold_classifier,
        interval_code=interval_code,
        scale_model=scale_model_code,
        residual_offset_fraction=RESIDUAL_OFFSET_FRACTION,
        uses_lbfgs_network=_has_lbfgs_network(pipeline),
        uses_operator=generator.uses_operator,
        imports=sorted(generator.imports.items()),
    )
    array_buffer = io.BytesIO()
    np.savez_compressed(array_buffer, allow_pickle=False, **generator.arrays)
    return source, array_buffer.getvalue()
