import pandas as pd

import mlcore
from mlcore.analysis.leakage_audit.split_layout import SPLIT_ROLE_LABELS, build_split_layout


def test_time_split_layout_is_chronological(table):
    prepared_data = mlcore.train(
        table.sample(frac=1, random_state=0), "tampered", models="tree", time="subscriber_id"
    ).prepared_data
    segments = [
        SPLIT_ROLE_LABELS[int(code)]
        for code in pd.unique(build_split_layout(prepared_data).loc["Fold 2"])
    ]
    assert segments == ["Learned from", "Scored", "Not used", "Held out"]
