import mlcore


def test_unrelated_column_has_no_proxy(attrition_run_and_rows):
    assert not mlcore.proxies(attrition_run_and_rows[0], "commute_km").is_detected
