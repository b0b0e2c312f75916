"""Extract numeric features from dates."""

import operator

import pandas as pd
from sklearn.pipeline import FeatureUnion, Pipeline

from mlcore.preprocessing.steps import PipelineSteps, build_function_step

DATE_PARTS = {
    "year": "year",
    "month": "month",
    "day_of_year": "day of the year",
    "day_of_week": "weekday",
    "hour": "hour",
}


def build_date_steps(dates: pd.Series) -> PipelineSteps:
    timezone = dates.dt.tz
    steps = [
        ("parse", build_function_step(pd.to_datetime, format="ISO8601", utc=timezone is not None))
    ]
    if timezone is not None:
        steps += [
            ("dt", build_function_step(operator.attrgetter("dt"))),
            ("zone", build_function_step(operator.methodcaller("tz_convert", str(timezone)))),
        ]
    varying_components = [
        component for component in DATE_PARTS if getattr(dates.dt, component).nunique() > 1
    ]
    component_steps = [
        (
            component,
            Pipeline(
                [
                    ("get", build_function_step(operator.attrgetter(f"dt.{component}"))),
                    ("frame", build_function_step(pd.DataFrame)),
                ]
            ),
        )
        for component in varying_components or ["year"]
    ]
    return [*steps, ("parts", FeatureUnion(component_steps))]
