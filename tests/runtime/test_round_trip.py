"""Round-trip tests of random tables written in random combinations of formats."""

import csv
import datetime as dt
import gzip
import io
import random

import pytest

from tests.helpers.files import (
    build_workbook_bytes,
    build_zip_bytes,
    get_values_by_column,
    read_content,
)

CATEGORIES_BY_LANGUAGE = {
    "turkish": ["Hayır", "Eskişehir", "Muğla", "İstanbul", "Çankırı; merkez", "Şile, sahil"],
    "western": ["Brébeuf", "Montréal", "Rivière", "Côte, sud", "None", "Café|thé"],
}
ENCODINGS = {"turkish": "cp1254", "western": "cp1252"}
DATE_FORMATS = [
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%d/%m/%Y %H:%M",
]


def generate_amounts(rng, row_count, style):
    thousands_separator = rng.choice(["", " ", "." if style["decimal"] == "," else ","])
    unit_template = rng.choice(["{}", "{}", "{} TL", "${}", "%{}", "{}%"])
    use_parentheses = rng.random() < 0.3

    def format_amount(value):
        text = f"{abs(value):,.2f}".translate(
            {ord(","): thousands_separator, ord("."): style["decimal"]}
        )
        text = unit_template.format(text)
        return text if value >= 0 else f"({text})" if use_parentheses else f"-{text}"

    expected = [rng.randint(-500_000, 5_000_000) / 100 for _ in range(row_count)]
    return add_missing_values(rng, expected, list(map(format_amount, expected)))


def generate_counts(rng, row_count, style):
    expected = [rng.randint(-20, 900) for _ in range(row_count)]
    return add_missing_values(rng, expected, list(map(str, expected)))


def generate_dates(rng, row_count, style):
    expected = [
        dt.datetime(2020, 1, 1) + dt.timedelta(rng.randrange(1500)) for _ in range(row_count)
    ]
    expected[rng.randrange(row_count)] = dt.datetime(2021, 3, 25)  # Disambiguates the date order.
    return expected, [day.strftime(style["date"]) for day in expected]


def generate_codes(rng, row_count, style):
    digit_count = rng.choice([5, 18])
    expected = [str(rng.randrange(10**digit_count)).zfill(digit_count) for _ in range(row_count)]
    expected[rng.randrange(row_count)] = "7".zfill(digit_count)
    return expected, expected


def generate_categories(rng, row_count, style):
    labels = CATEGORIES_BY_LANGUAGE[style["language"]]
    expected = [*labels, labels[0], labels[0], *rng.choices(labels, k=row_count - len(labels) - 2)]
    formatted = [rng.choice([label, label, f" {label} "]) for label in expected]
    formatted[len(labels)] = labels[0].upper()
    return expected, formatted


def add_missing_values(rng, expected, formatted):
    for index in rng.sample(range(len(expected)), rng.randrange(3)):
        expected[index] = None
        formatted[index] = rng.choice(["", " ", "NA", "?", "-"])
    return expected, formatted


def add_layout_rows(rng, header, body):
    blank = [""] * len(header)
    title = ["Quarterly report", *blank[1 : rng.choice([1, len(header)])]]
    title_rows = rng.choice([[], [], [title], [title, []], [blank, title, blank]])
    total = ["Total", *blank[2:], "12345"]
    footer_rows = rng.choice([[], [], [blank], [total], [total, [], ["Source: our own books"]]])
    if rng.random() < 0.3:
        body.insert(rng.randrange(1, len(body)), rng.choice([[], blank]))
    rows = [*title_rows, header, *body, *footer_rows]
    return [[*row, ""] for row in rows] if rng.random() < 0.2 else rows


def serialize_rows(rng, rows, language):
    if rng.random() < 0.15:
        return build_workbook_bytes(One=rows)
    buffer = io.StringIO()
    delimiter = rng.choice(",;\t|")
    line_terminator = rng.choice(["\n", "\r\n", "\r"])
    if rng.random() < 0.15:
        buffer.write(f"sep={delimiter}{line_terminator}")
    csv.writer(
        buffer,
        delimiter=delimiter,
        lineterminator=line_terminator,
        quotechar=rng.choice('""\''),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", ENCODINGS[language]])
    compress = rng.choice(
        [bytes, bytes, gzip.compress, lambda content: build_zip_bytes({"a.csv": content})]
    )
    return compress(buffer.getvalue().encode(encoding))


def generate_file(seed):
    rng = random.Random(seed)
    style = {
        "decimal": rng.choice(".,"),
        "date": rng.choice(DATE_FORMATS),
        "language": rng.choice(list(CATEGORIES_BY_LANGUAGE)),
    }
    generators = rng.choices(
        [generate_amounts, generate_counts, generate_dates, generate_codes, generate_categories],
        k=rng.randint(1, 5),
    )
    generators += [rng.choice([generate_amounts, generate_counts])]
    row_count = rng.randint(8, 50)
    # The first column has no missing values, so that no row is read as blank.
    generators[0] = rng.choice([generate_dates, generate_codes, generate_categories])
    generated_columns = {
        f"{generate.__name__} {index}": generate(rng, row_count, style)
        for index, generate in enumerate(generators)
    }
    body = [
        list(row)
        for row in zip(*(formatted for _, formatted in generated_columns.values()), strict=True)
    ]
    content = serialize_rows(
        rng, add_layout_rows(rng, list(generated_columns), body), style["language"]
    )
    return content, {name: expected for name, (expected, _) in generated_columns.items()}


@pytest.mark.parametrize("seed", range(120))
def test_random_file_round_trip(seed):
    content, expected = generate_file(seed)
    table = read_content(content)
    assert list(get_values_by_column(table).items()) == list(expected.items())
    assert table.invalid_counts == {}
