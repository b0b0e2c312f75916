import pytest

from mlcore.runtime.exceptions import InputError
from tests.helpers.files import get_values_by_column, read_content

HEADER = "city,a,b\n"
BODY = "Oslo,1,10\nRome,2,30\nBern,4,20\nRiga,3,15\n"
EXPECTED_VALUES = {
    "city": ["Oslo", "Rome", "Bern", "Riga"],
    "a": [1, 2, 4, 3],
    "b": [10, 30, 20, 15],
}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Sales\n" + HEADER + BODY, "1 title row"),
        ("\nSales,,\n,,\n" + HEADER + BODY, "1 title row"),
        ("Exported:,2024-01-31\nBy:,Ann\n\n" + HEADER + BODY, "2 title rows"),
        ("# north, south, east, west\n" + HEADER + BODY, "1 title row"),
        (HEADER + ",kg,cm\n" + BODY, "1 row of units"),
        (HEADER + BODY.replace("Rome", "\n,,\nRome") + ",,\n\n", "2 blank rows"),
        (HEADER + BODY.replace("Bern", HEADER + "Bern"), "repeating the column names"),
        (HEADER + BODY + "Total,10,75\n", "starting with 'Total'"),
        (HEADER + BODY + "GENEL TOPLAM,10,75\n", "1 row of totals"),
        (HEADER + BODY + "Yhteensä,10,75\n", "1 row of totals"),
        (HEADER + BODY + ",10,75\n", "1 row of totals"),
        (HEADER + BODY + "Average,2.5,18.75\n", "1 row of totals"),
        (HEADER + BODY + "Total,10,75\nAverage,2.5,18.75\n", "2 rows of totals"),
        (HEADER + BODY + "Total,10,75\n\nSource: our books\n* estimate\n", "3 rows of totals"),
        ((HEADER + BODY).replace("\n", ",,\n"), "2 empty columns"),
    ],
)
def test_non_data_rows_and_columns_are_skipped_and_noted(text, note):
    table = read_content(text)
    assert get_values_by_column(table) == EXPECTED_VALUES
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    "text",
    [
        "a\n1\n",
        "a,b\n1,2\n",
        "name,city\nAnn,Rome\n",
        "name,city\nAnn,\nBob,Rome\nCy,\n",
        "a,b,c,d\n1,,,\n2,3,4,5\n3,4,5,6\n",
        "x,y\nunknown,unknown\n1,2\n3,4\nunknown,6\n7,8\n9,9\n",
        "name,age\nAnn,unknown\nBob,3\nCy,4\nDi,5\n",
        "rating,n\nGood,3\nPoor,5\nBad,9\nAverage,20\n",
        "kind,n\nTotal,3\nPartial,5\nPartial,9\nTotal,20\n",
        "name,a,b\nAl,1,2\nBo,2,3\nCy,3,3\nDi Lee,,\n",
        "a,b\n1,1\n2,2\n3,3\n4,4\n10,10\n",
        "text,label\nok,a\nno,b\nfine,a\nso it goes on,b\nyes,a\nand so it went,\n",
        "0,1,2\n5,6,7\n8,9,1\n",
        "name,5 km,10 km\nA,20,45\nB,22,50\n",
        "town,0-10,11-20\nA,5,6\nB,7,8\n",
        "country,2020\nTR,5\nDE,6\n",
        "country,2019,2021,2022\nTR,5,6,7\nDE,6,1,2\n",
        "item,2024-01,2024-02\nA,5,6\nB,7,8\n",
        "400,410,425\n0.15,0.25,0.35\n0.11,0.22,0.33\n",
    ],
)
def test_regular_table_keeps_header_and_all_rows(text):
    header, *rows = text.splitlines()
    frame = read_content(text).frame
    assert (list(frame), len(frame)) == (header.split(","), len(rows))


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "1,2\n3,4\n",
        "0,1\n1,0\n0,1\n",
        "2019,2020\n2001,2005\n2010,2011\n",
        "2024-01-05,x\n2024-01-06,y\n",
        "red,yes\nblue,no\nred,no\nblue,yes\n",
    ],
)
def test_headerless_file_keeps_first_row(text):
    frame = read_content(text).frame
    assert (list(frame)[:2], len(frame)) == (["column_1", "column_2"], text.count("\n"))


def test_title_above_two_text_columns_is_skipped():
    assert get_values_by_column(read_content("Staff\nname,city\nAnn,Rome\n" + "Bob,Oslo\n")) == {
        "name": ["Ann", "Bob"],
        "city": ["Rome", "Oslo"],
    }


def test_special_duplicate_and_blank_column_names():
    table = read_content('a.b,"c:,[d","e""{","f\ng",h__i,x,x,,x_2\n1,2,3,4,5,6,7,8,9\n')
    expected = ["a.b", "c:,[d", 'e"{', "f\ng", "h__i", "x", "x_3", "column_8", "x_2"]
    assert get_values_by_column(table) == {
        name: [value] for value, name in enumerate(expected, start=1)
    }


def test_multi_row_header_is_merged():
    table = read_content(
        "city,Sales,,Costs,,Remarks\n,Q1,Q2,Q1,Q2,\nOslo,1,2,3,4,\nRome,5,6,7,8,\n"
    )
    assert list(table.frame) == ["city", "Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"]


def test_empty_and_constant_columns_keep_their_position():
    assert get_values_by_column(read_content("a,none,same,b,last\n1,,x,2,\n3,,x,4,\n")) == {
        "a": [1, 3],
        "none": [None, None],
        "same": ["x", "x"],
        "b": [2, 4],
        "last": [None, None],
    }


def test_header_and_footer_overrides():
    assert get_values_by_column(read_content("x,y\na,b\nc,d\n", header=2)) == {
        "a": ["c"],
        "b": ["d"],
    }
    assert get_values_by_column(read_content("x,y\na,b\n", header=0))["column_1"] == ["x", "a"]
    assert get_values_by_column(read_content(HEADER + BODY + "Total,10,75\n", footer=0))["a"] == [
        1,
        2,
        4,
        3,
        10,
    ]
    assert get_values_by_column(read_content(HEADER + BODY, footer=2))["a"] == [1, 2]


def test_blank_header_row_is_rejected():
    with pytest.raises(InputError, match="Row 1 is blank"):
        read_content("\n" + HEADER + BODY, header=1)


@pytest.mark.parametrize("raw_value", ["unknown", "(5%)"])
def test_blank_row_does_not_split_two_column_table(raw_value):
    text = f"city,n\nOslo,1%\nRome,2%\nBern,3%\n\nRiga,{raw_value}\nLima,4%\nBaku,6%\n"
    assert get_values_by_column(read_content(text))["city"] == [
        "Oslo",
        "Rome",
        "Bern",
        "Riga",
        "Lima",
        "Baku",
    ]
