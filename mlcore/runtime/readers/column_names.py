"""Make column names unique, and match the names in a new file to the training names."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from ..formatting import format_names
from ..value_parsing import compute_case_keys

_SEPARATOR_PATTERN = re.compile(r"[\s_]+|(?<!\d)\.|\.(?!\d)")  # Excludes a decimal point.


def deduplicate_names(raw_names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return `raw_names` with blank and duplicate names replaced, and notes on the changes."""
    used_names = set(raw_names)
    name_counts = Counter[str]()
    names = []
    for column_number, original in enumerate(raw_names, start=1):
        stem = name = original if original.strip() else f"column_{column_number}"
        if name_counts[stem] or (stem != original and stem in used_names):
            first_suffix = max(2, name_counts[stem] + 1)
            candidates = (f"{stem}_{suffix}" for suffix in itertools.count(first_suffix))
            name = next(candidate for candidate in candidates if candidate not in used_names)
        name_counts[stem] += 1
        used_names.add(name)
        names.append(name)
    changed_names = [
        name for name, original in zip(names, raw_names, strict=True) if name != original
    ]
    if changed_names and any(raw_names):
        return names, [f"Blank or repeated names became {format_names(changed_names)}."]
    return names, []


def match_names(expected_names: list[str], actual_names: list[str]) -> dict[str, str]:
    """Map each of `expected_names` to its exact or unique normalized match in `actual_names`."""

    def normalize_name(name: str) -> str:
        lowercase_name = compute_case_keys(name)[0].replace("ı", "i")
        return _SEPARATOR_PATTERN.sub("", lowercase_name)

    exact_matches = set(expected_names) & set(actual_names)
    actual_names_by_key: dict[str, list[str]] = {}
    for name in actual_names:
        if name not in exact_matches:
            actual_names_by_key.setdefault(normalize_name(name), []).append(name)
    key_by_expected_name = {
        name: normalize_name(name) for name in expected_names if name not in exact_matches
    }
    key_counts = Counter(key_by_expected_name.values())
    normalized_matches = {
        expected_name: actual_names_by_key[key][0]
        for expected_name, key in key_by_expected_name.items()
        if len(actual_names_by_key.get(key, ())) == key_counts[key] == 1
    }
    return normalized_matches | {name: name for name in exact_matches}
