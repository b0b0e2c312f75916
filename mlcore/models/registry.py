"""The available models. To add a model, add an entry to `MODELS`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn import cluster, ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from mlcore.models.specs import ModelSpec, ParameterSpec
from mlcore.run import PreprocessingConfig
from mlcore.runtime.exceptions import build_unknown_name_error

# On a standardized target, Lasso needs a much smaller alpha than Ridge.
LASSO_ALPHA_DIVISOR = 100


def _build_seeded_factory(estimator_class: Any, **fixed_parameters: Any) -> Callable[..., Any]:
    return lambda seed, **parameters: estimator_class(
        random_state=seed, **fixed_parameters, **parameters
    )


def _wrap_with_target_scaler(regressor: Any) -> Any:
    """Standardize the target, because the parameters of `regressor` assume unit scale."""
    return TransformedTargetRegressor(regressor, transformer=StandardScaler())


def _build_logistic_regression(seed: int, penalty: str, C: float, **parameters: Any) -> Any:
    l1_parameters = (
        {"l1_ratio": 1.0, "solver": "saga", "random_state": seed} if penalty == "l1" else {}
    )
    return linear_model.LogisticRegression(
        alpha=1 / C, max_iter=1000, **l1_parameters, **parameters
    )


def _build_linear_regressor(seed: int, penalty: str, alpha: float) -> Any:
    if penalty == "l2":
        return linear_model.Ridge(alpha=alpha)
    return _wrap_with_target_scaler(
        linear_model.Lasso(alpha=alpha / LASSO_ALPHA_DIVISOR, max_iter=5000)
    )


def _build_svc(seed: int, **parameters: Any) -> Any:
    return CalibratedClassifierCV(svm.SVC(**parameters), cv=3, ensemble=False)


def _build_mlp_factories(build_mlp: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {
        "classifier": lambda seed, **parameters: build_mlp(
            neural_network.MLPClassifier, seed, **parameters
        ),
        "regressor": lambda seed, **parameters: _wrap_with_target_scaler(
            build_mlp(neural_network.MLPRegressor, seed, **parameters)
        ),
    }


def _build_adam_mlp(
    estimator_class: Any, seed: int, width: int, layers: int, **parameters: Any
) -> Any:
    return estimator_class(
        hidden_layer_sizes=(width,) * layers,
        random_state=seed,
        n_iter_no_change=10_000,  # Disables scikit-learn's own stopping.
        **parameters,
    )


def _build_lbfgs_mlp(estimator_class: Any, seed: int, width: int, steps: int, alpha: float) -> Any:
    return estimator_class(
        hidden_layer_sizes=(width,),
        activation="tanh",
        solver="lbfgs",
        alpha=alpha,
        max_iter=steps,
        random_state=seed,
    )


CLASS_WEIGHT_PARAMETER = ParameterSpec(
    "Class weights",
    None,
    choices=(None, "balanced"),
    family="classifier",
    help="Balanced makes rare classes count as much as common ones. It inflates their probabilities.",
)
BAGS_PARAMETER = ParameterSpec(
    "Copies", 1, 1, 50, help="Averages models fitted on samples of the rows."
)
MAX_DEPTH_PARAMETER = ParameterSpec("Greatest depth", None, 1, 100, none_label="no limit")
FOREST_PARAMETERS = {
    "n_estimators": ParameterSpec("Trees", 100, 1, 5_000),
    "max_depth": MAX_DEPTH_PARAMETER,
    "min_samples_leaf": ParameterSpec(
        "Fewest rows in a leaf", 3, 1, 10_000, default_search_range="1..20"
    ),
    "max_features": ParameterSpec(
        "Share of columns per split", 0.4, 0.01, 1.0, default_search_range="0.2..0.9"
    ),
    "class_weight": CLASS_WEIGHT_PARAMETER,
}
REGULARIZATION_HELP = "Smaller values give a simpler model."
KNOTS_HELP = "Each column of numbers also gets a curve through this many points."
SCALED_PREPROCESSING = PreprocessingConfig("median", "standard", "onehot")
UNSCALED_PREPROCESSING = PreprocessingConfig("median", "none", "mixed")

MODELS = {
    "linear": ModelSpec(
        "Linear",
        "Logistic or ridge regression: quick, and easy to read.",
        {"classifier": _build_logistic_regression, "regressor": _build_linear_regressor},
        SCALED_PREPROCESSING,
        {
            "penalty": ParameterSpec(
                "Penalty", "l2", choices=("l2", "l1"), help="l1 sets weak columns to zero."
            ),
            "C": ParameterSpec(
                "C",
                1.0,
                1e-6,
                1e6,
                default_search_range="0.003..30",
                family="classifier",
                help=REGULARIZATION_HELP,
            ),
            "alpha": ParameterSpec(
                "Alpha",
                1.0,
                1e-6,
                1e6,
                default_search_range="0.03..300",
                family="regressor",
                help="Larger values are simpler.",
            ),
            "class_weight": CLASS_WEIGHT_PARAMETER,
        },
        is_interpretable=True,
    ),
    "splines": ModelSpec(
        "Smooth curves",
        "A linear model in which each column's effect may bend.",
        {
            "classifier": lambda seed, **parameters: _build_logistic_regression(
                seed, "l2", **parameters
            ),
            "regressor": lambda seed, **parameters: linear_model.Ridge(**parameters),
        },
        SCALED_PREPROCESSING,
        {
            "knots": ParameterSpec("Knots", 5, 2, 30, help=KNOTS_HELP),
            "C": ParameterSpec(
                "C",
                0.2,
                1e-6,
                1e6,
                default_search_range="0.01..10",
                family="classifier",
                help=REGULARIZATION_HELP,
            ),
            "alpha": ParameterSpec(
                "Alpha", 3.0, 1e-6, 1e6, default_search_range="0.1..100", family="regressor"
            ),
            "class_weight": CLASS_WEIGHT_PARAMETER,
        },
        is_interpretable=True,
    ),
    "tree": ModelSpec(
        "Decision tree",
        "One tree of yes/no questions.",
        {
            "classifier": _build_seeded_factory(tree.DecisionTreeClassifier),
            "regressor": _build_seeded_factory(tree.DecisionTreeRegressor),
        },
        UNSCALED_PREPROCESSING,
        {
            "max_depth": ParameterSpec(
                "Greatest depth", 5, 1, 100, default_search_range="2..12", none_label="no limit"
            ),
            "min_samples_leaf": ParameterSpec(
                "Fewest rows in a leaf", 10, 1, 10_000, default_search_range="2..50"
            ),
            "class_weight": CLASS_WEIGHT_PARAMETER,
        },
        supports_missing_values=True,
        is_interpretable=True,
    ),
    "random_forest": ModelSpec(
        "Random forest",
        "The mean of many trees, each grown on a resample.",
        {
            "classifier": _build_seeded_factory(ensemble.RandomForestClassifier),
            "regressor": _build_seeded_factory(ensemble.RandomForestRegressor),
        },
        UNSCALED_PREPROCESSING,
        FOREST_PARAMETERS,
        prediction_cost=2,
        supports_missing_values=True,
    ),
    "extra_trees": ModelSpec(
        "Extra trees",
        "The mean of many trees with random cuts.",
        {
            "classifier": _build_seeded_factory(ensemble.ExtraTreesClassifier),
            "regressor": _build_seeded_factory(ensemble.ExtraTreesRegressor),
        },
        UNSCALED_PREPROCESSING,
        FOREST_PARAMETERS,
        prediction_cost=2,
        supports_missing_values=True,
    ),
    "boosting": ModelSpec(
        "Boosting",
        "Small trees, each mending the errors of those before it.",
        {
            "classifier": _build_seeded_factory(
                ensemble.HistGradientBoostingClassifier, early_stopping=False
            ),
            "regressor": _build_seeded_factory(
                ensemble.HistGradientBoostingRegressor, early_stopping=False
            ),
        },
        PreprocessingConfig("none", "none", "mixed"),
        {
            "max_iter": ParameterSpec("Rounds", None, 1, 20_000, none_label="stop early"),
            "learning_rate": ParameterSpec(
                "Learning rate", 0.1, 1e-4, 1.0, default_search_range="0.03..0.2"
            ),
            "max_leaf_nodes": ParameterSpec(
                "Leaves per tree", 12, 2, 1_024, default_search_range="3..48"
            ),
            "min_samples_leaf": ParameterSpec(
                "Fewest rows in a leaf", 20, 1, 10_000, default_search_range="5..60"
            ),
            "l2_regularization": ParameterSpec("L2 penalty", 1.0, 0.0, 1e4),
            "max_features": ParameterSpec("Share of columns per split", 0.5, 0.01, 1.0),
            "max_bins": ParameterSpec("Bands per column", 255, 2, 255),
            "pairs": ParameterSpec(
                "Pairs of columns", 0, 0, 50, help="Adds the differences of the most related ones."
            ),
            "bags": BAGS_PARAMETER,
            "loss": ParameterSpec(
                "Loss",
                "squared_error",
                choices=("squared_error", "poisson"),
                family="regressor",
                help="Poisson works on a log scale, which suits prices and counts.",
            ),
            "class_weight": CLASS_WEIGHT_PARAMETER,
        },
        supports_missing_values=True,
    ),
    "knn": ModelSpec(
        "Nearest neighbours",
        "The answer of the most similar training rows. The model file holds those rows.",
        {
            "classifier": lambda seed, **parameters: neighbors.KNeighborsClassifier(**parameters),
            "regressor": lambda seed, **parameters: neighbors.KNeighborsRegressor(**parameters),
        },
        SCALED_PREPROCESSING,
        {
            "n_neighbors": ParameterSpec("Neighbours", 5, 1, 1_000, default_search_range="3..60"),
            "weights": ParameterSpec(
                "Their weights",
                "uniform",
                default_search_range="uniform|distance",
                choices=("uniform", "distance"),
            ),
        },
        prediction_cost=10,
        max_train_rows=200_000,
        supports_sample_weight=False,
    ),
    "svm": ModelSpec(
        "Support vector machine",
        "A smooth boundary; slow on long tables. The model file holds some training rows.",
        {
            "classifier": _build_svc,
            "regressor": lambda seed, **parameters: _wrap_with_target_scaler(svm.SVR(**parameters)),
        },
        SCALED_PREPROCESSING,
        {
            "C": ParameterSpec(
                "C", 1.0, 1e-6, 1e6, default_search_range="0.1..30", help=REGULARIZATION_HELP
            ),
            "kernel": ParameterSpec("Kernel", "rbf", choices=("rbf", "linear", "poly")),
            "class_weight": CLASS_WEIGHT_PARAMETER,
        },
        prediction_cost=10,
        max_train_rows=30_000,
    ),
    "mlp": ModelSpec(
        "Neural network",
        "A multi-layer perceptron.",
        _build_mlp_factories(_build_adam_mlp),
        SCALED_PREPROCESSING,
        {
            "width": ParameterSpec("Units per layer", 64, 1, 2_048, default_search_range="16..128"),
            "layers": ParameterSpec("Layers", 2, 1, 8),
            "alpha": ParameterSpec("L2 penalty", 0.01, 0.0, 1e3, default_search_range="0.0001..3"),
            "learning_rate_init": ParameterSpec("Learning rate", 0.002, 1e-6, 1.0),
            "max_iter": ParameterSpec("Epochs", None, 1, 5_000, none_label="stop early"),
        },
    ),
    "network": ModelSpec(
        "Small network",
        "One layer of smooth units, fitted on all rows at once.",
        _build_mlp_factories(_build_lbfgs_mlp),
        SCALED_PREPROCESSING,
        {
            "width": ParameterSpec("Units", 20, 1, 2_048),
            "alpha": ParameterSpec("L2 penalty", 8.0, 0.0, 1e4, default_search_range="0.5..40"),
            "steps": ParameterSpec("Steps", 60, 1, 5_000),
            "knots": ParameterSpec("Knots", 0, 0, 30, help=KNOTS_HELP),
            "bags": BAGS_PARAMETER,
        },
        max_train_rows=200_000,
    ),
    "kmeans": ModelSpec(
        "K-means",
        "Centres, each gathering the rows nearest to it.",
        {"clusterer": _build_seeded_factory(cluster.KMeans)},
        SCALED_PREPROCESSING,
        {"n_init": ParameterSpec("Fresh starts", 10, 1, 200)},
    ),
}


def list_model_names(family: str) -> list[str]:
    return [name for name in MODELS if family in MODELS[name].estimator_factories]


def get_model_spec(name: str) -> ModelSpec:
    base_name, _, variant = name.partition(":")
    if base_name not in MODELS:
        raise build_unknown_name_error("model", base_name, MODELS)
    model = MODELS[base_name]
    return replace(model, label=f"{model.label} ({variant})") if variant else model
