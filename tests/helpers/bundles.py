"""Score files with a bundle in the test's process."""

from mlcore.runtime.options import ReadOptions
from mlcore.runtime.predictor import Predictor


def predict_with_bundle(bundle, data, **options):
    return Predictor.load(bundle).score(data, ReadOptions(), **options).build_output("csv")
