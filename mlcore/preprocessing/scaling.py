"""Scale numeric features."""

from sklearn import preprocessing

from mlcore.preprocessing.steps import PipelineSteps
from mlcore.run import PreprocessingConfig

SCALERS = {
    "standard": preprocessing.StandardScaler,
    "minmax": preprocessing.MinMaxScaler,
    "robust": preprocessing.RobustScaler,
}


def build_scaler_steps(config: PreprocessingConfig) -> PipelineSteps:
    return [] if config.scaler == "none" else [("scale", SCALERS[config.scaler]())]
