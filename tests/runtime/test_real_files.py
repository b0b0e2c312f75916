"""Tests of real-world files, stored outside the repository, against a model-labeled manifest."""

import json
from pathlib import Path

import pandas as pd
import pytest

from mlcore.runtime.reader import read_table

DATA_DIRECTORY = Path(__file__).resolve().parents[3] / "shared" / "data" / "wild"
if not (DATA_DIRECTORY / "manifest.json").exists():
    pytest.skip("../shared/data/wild is not beside the repository", allow_module_level=True)
MANIFEST = json.loads((DATA_DIRECTORY / "manifest.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("file_record", MANIFEST, ids=lambda file_record: file_record["file"])
def test_file_matches_manifest(file_record):
    table = read_table(DATA_DIRECTORY / file_record["file"], sheet=file_record.get("sheet"))
    assert table.frame.shape == (file_record["rows"], file_record["columns"])
    numeric_indices = [
        index
        for index, column_type in enumerate(table.feature_types.values())
        if column_type == "numeric"
    ]
    assert numeric_indices == file_record["numeric_index"]

    has_merged_header = "merge" in (file_record["ambiguity"] or "")
    for name, raw_name in zip(
        table.frame, map(str.strip, file_record["header"] or []), strict=False
    ):
        if has_merged_header:
            assert name.endswith(" ".join(raw_name.split()))
        elif raw_name:
            assert name == raw_name

    spot_check = file_record["spot_check"]
    value = table.frame.iloc[spot_check["row"], spot_check["column_index"]]
    assert (f"{value:%Y-%m-%d}" if isinstance(value, pd.Timestamp) else value) == spot_check[
        "value"
    ]
