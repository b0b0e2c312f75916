"""Measure how often chardet decodes generated tables correctly, for several candidate lists."""

import random

import chardet
import numpy as np
import pandas as pd
from babel import Locale

from mlcore.runtime.readers.encoding import (
    LATIN_ENCODINGS,
    NON_LATIN_ENCODINGS,
    UNICODE_ENCODINGS,
    list_legacy_encodings,
)

LANGUAGES_BY_ENCODING = {
    "cp1252": ["fr", "de", "es", "pt", "it", "sv", "da", "fi"],
    "cp1254": ["tr"],
    "cp1250": ["pl", "cs", "hu", "sk", "hr"],
    "cp1251": ["ru", "uk", "bg"],
    "cp932": ["ja"],
    "gb18030": ["zh"],
    "cp949": ["ko"],
    "big5hkscs": ["zh_Hant"],
}
CANDIDATE_STRATEGIES = {
    "cp1252 and cp1254": lambda content: LATIN_ENCODINGS,
    "mlcore": lambda content: list_legacy_encodings(content, None),
    "mlcore and cp1250": lambda content: [*list_legacy_encodings(content, None), "cp1250"],
    "all but cp1250, always": lambda content: [*LATIN_ENCODINGS, *NON_LATIN_ENCODINGS],
}
ROW_COUNTS = (1, 5, 30, 300)
HEADER_ONLY_RATE = 1 / 3


def add_arguments(parser):
    parser.add_argument(
        "--tables", dest="table_count", type=int, default=80, help="for each encoding and row count"
    )


def generate_text(rng, encoding, row_count):
    """Return a CSV table of country and language names that is not plain ASCII.

    In a third of the tables, the names are in the header only, above numbers.
    """
    locale = Locale.parse(rng.choice(LANGUAGES_BY_ENCODING[encoding]))
    names = [*locale.territories.values(), *locale.languages.values()]
    names = [name for name in names if name.encode(encoding, "ignore").decode(encoding) == name]
    is_header_only = rng.random() < HEADER_ONLY_RATE
    while True:
        sampled_names = rng.sample(names, rng.choice([4, 12, 100]))
        rows = [
            f"{rng.choice(sampled_names)},{rng.choice(sampled_names)},{rng.randint(1, 9999)}"
            for _ in range(row_count)
        ]
        header = "name,country,amount"
        if is_header_only:
            header = ",".join(sampled_names[:3])
            rows = [",".join(map(str, rng.sample(range(9999), 3))) for _ in rows]
        text = "\n".join([header, *rows])
        if not text.isascii():
            return text


def is_decoded_correctly(text, encoding, list_candidates):
    content = text.encode(encoding)
    detection = chardet.detect(
        content, include_encodings=[*UNICODE_ENCODINGS, *list_candidates(content)]
    )
    return content.decode(detection["encoding"] or "ascii", "replace") == text


def run_benchmark(table_count):
    rng = random.Random(0)
    accuracies = {}
    for encoding in LANGUAGES_BY_ENCODING:
        texts = [generate_text(rng, encoding, row_count) for row_count in ROW_COUNTS * table_count]
        accuracies[encoding] = {
            name: np.mean([is_decoded_correctly(text, encoding, list_candidates) for text in texts])
            for name, list_candidates in CANDIDATE_STRATEGIES.items()
        }
    print(pd.DataFrame(accuracies).map("{:.1%}".format).to_string())
