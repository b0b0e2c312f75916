"""Small synthetic tables with known ground truth."""

import numpy as np
import pandas as pd

MARKDOWN_IMAGE = "![x](http://127.0.0.1:9/a.png)"
HTML_IMAGE_TAG = "<img src=//127.0.0.1:9/b>"
LINK_URL = "http://127.0.0.1:9/c"


def build_members_table(row_count=240, seed=0):
    """Return a table in which low `visits` predicts `left`.

    `member` is an identifier, and `refund` leaks the target.
    """
    rng = np.random.default_rng(seed)
    visits = rng.integers(0, 20, row_count)
    left = visits + rng.normal(0, 4, row_count) < 7
    joined = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, row_count), "D")
    return pd.DataFrame(
        {
            "member": [f"M{number:05}" for number in rng.permutation(row_count)],
            "visits": visits,
            "fee": np.where(
                np.arange(row_count) % 12, rng.normal(50, 9, row_count).round(2), np.nan
            ),
            "age": rng.integers(18, 70, row_count),
            "city": rng.choice(["İzmir", "Muğla", "Van"], row_count),
            "gender": rng.choice(["female", "male"], row_count),
            "joined": joined.strftime("%Y-%m-%d"),
            "refund": np.where(left, "paid", "not due"),
            "left": np.where(left, "yes", "no"),
        }
    )


def build_markup_table(row_count=160):
    """Return a table whose names and categories are fetched, linked or styled unless escaped."""
    table = build_members_table(row_count)
    return pd.DataFrame(
        {
            MARKDOWN_IMAGE: table["visits"],
            HTML_IMAGE_TAG: table["city"].map(
                {
                    "İzmir": MARKDOWN_IMAGE,
                    "Muğla": HTML_IMAGE_TAG,
                    "Van": f"<a href='{LINK_URL}'>a</a>",
                }
            ),
            LINK_URL: table["refund"],
            "**left** $a$": table["left"].map(
                {"yes": MARKDOWN_IMAGE, "no": ":red[no] www.a.invalid"}
            ),
        }
    )


def to_csv_bytes(table, **options):
    return table.to_csv(index=False, **options).encode()
