import sys

import pytest

from mlcore.runtime.exceptions import InputError, Undecided
from tests.helpers.files import get_values_by_column, read_content

TURKISH = ["İstanbul", "KOBİ", "Muğla", "Eskişehir", "Çankırı", "Şanlıurfa"]
FRENCH = ["Brébeuf", "Côte-Sainte-Catherine", "Montréal", "Hôtel de ville", "Rivière"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *((name, TURKISH) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1254")),
        ("cp1252", FRENCH),
    ],
)
def test_encoding_is_detected(encoding, names):
    text = "name;n\n" + "".join(f"{name};7\n" for name in names)
    assert get_values_by_column(read_content(text.encode(encoding))) == {
        "name": names,
        "n": [7] * len(names),
    }


@pytest.mark.parametrize("encoding", ["utf-8", "cp1254"])
def test_encoding_is_detected_from_late_non_ascii_text(encoding):
    text = "name,n\n" + "Ankara,1\n" * 40_000 + "".join(f"{name},2\n" for name in TURKISH)
    assert get_values_by_column(read_content(text.encode(encoding)))["name"][-6:] == TURKISH


def test_explicit_encoding():
    content = "город,n\nМосква,1\n".encode("cp1251")
    assert get_values_by_column(read_content(content, encoding="cp1251")) == {
        "город": ["Москва"],
        "n": [1],
    }
    with pytest.raises(InputError, match=r"Line 1 is not valid utf-8.*set 'encoding'"):
        read_content(content, encoding="utf-8")
    with pytest.raises(InputError, match="Unknown encoding 'klingon'"):
        read_content(content, encoding="klingon")


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(("quote", "line_terminator"), [('"', "\n"), ("'", "\r\n"), ('"', "\r")])
def test_dialect_is_detected(delimiter, quote, line_terminator):
    notes = [f"a{delimiter} b", "plain", f"c{delimiter}d"]
    rows = [f"n{delimiter}note", *(f"1{delimiter}{quote}{note}{quote}" for note in notes)]
    assert get_values_by_column(read_content(line_terminator.join(rows))) == {
        "n": [1, 1, 1],
        "note": notes,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sep=;\na;b\nx,y;1\n", ["x,y"]),
        ('b,a\n1,"say ""hi"""\n2,"two\nlines"\n', ['say "hi"', "two\nlines"]),
        ('b, a\n1, "x, y"\n2, "z"\n', ["x, y", "z"]),
        ("a,b\n'tis,1\nrock 'n',2\n'90s,3\n", ["'tis", "rock 'n'", "'90s"]),
        ('b,a\n1,5" pipe\n2,6" pipe\n', ['5" pipe', '6" pipe']),
        ("b,a\n1,x;y;z\n2,p;q\n", ["x;y;z", "p;q"]),
        ("a,b\nw,0\n#x,1\ny,2\n", ["w", "#x", "y"]),
        ("a,b\n1,2,\n3,4,\n", [1, 3]),
        ("a,b,\n1,2\n3,4\n", [1, 3]),
        ("a,b\n" + "Oslo,1\n" * 50 + "Oslo\0,1\n", ["Oslo"] * 51),
        ("a\nAnn\nBob\n", ["Ann", "Bob"]),
        ("b, c, d;a\nx, y;1,5\nz, w;2,5\n", [1.5, 2.5]),
        ("a\n1,5\n2,25\n", [1.5, 2.25]),
        ("a\nLee, Ann\nBob\nRay, Cy\n", ["Lee, Ann", "Bob", "Ray, Cy"]),
    ],
)
def test_fields_are_not_split_incorrectly(text, expected):
    assert get_values_by_column(read_content(text))["a"] == expected


def test_file_with_one_delimiter_candidate_is_read_without_the_sniffer(monkeypatch):
    monkeypatch.setitem(sys.modules, "clevercsv", None)
    assert get_values_by_column(read_content('a;b\n"x;y";1\n')) == {"a": ["x;y"], "b": [1]}


def test_explicit_delimiter_and_quote():
    assert get_values_by_column(read_content("a:b\n1:2\n", delimiter=":")) == {"a": [1], "b": [2]}
    assert get_values_by_column(read_content("a,x\tb,y\n1\t2\n", delimiter="tab")) == {
        "a,x": [1],
        "b,y": [2],
    }
    assert get_values_by_column(read_content("a,b\n'x',1\n", quote="'"))["a"] == ["x"]


@pytest.mark.parametrize("trailing_row_count", [1, 5])
def test_unclosed_quote_raises(trailing_row_count):
    text = 'a,b\n1,x\n2,"y\n' + "3,z\n" * trailing_row_count
    with pytest.raises(InputError, match=r"Row 3 opens a quoted field.*set 'quote' to none"):
        read_content(text)
    assert get_values_by_column(read_content(text, quote="none"))["b"] == [
        "x",
        '"y',
        *"z" * trailing_row_count,
    ]


def test_short_row_requires_ragged_option():
    text = "a,b,c\n1,2,3\n4,5\n6,7,8\n"
    with pytest.raises(Undecided, match=r"Row 3 has 2 cells.*Set 'ragged' to 'pad'"):
        read_content(text)
    assert get_values_by_column(read_content(text, ragged="pad"))["c"] == [3, None, 8]
    skipped = read_content(text, ragged="skip")
    assert get_values_by_column(skipped)["c"] == [3, 8]
    assert "Left out 1 row of the wrong length: row 3." in skipped.notes


@pytest.mark.parametrize("ragged", [None, "pad"])
def test_long_row_is_never_truncated(ragged):
    with pytest.raises(Undecided, match=r"Row 1,002 has 3 cells.*Set 'ragged' to 'skip'"):
        read_content("name,n\n" + "Ann,1\n" * 1000 + "Lee, Bo,2\nCy,3\n", ragged=ragged)


def test_frequent_short_rows_are_padded_and_noted():
    table = read_content("a,b,c\nx,1,2\ny,3\nz,4\nw,5\nv,6,7\n")
    assert get_values_by_column(table)["c"] == [2, None, None, None, 7]
    assert "3 rows ended early" in table.notes[1]


def test_explicit_quote_accepts_row_like_multiline_field():
    text = 'a,b\n1,"p,q\nr,s\nt,u"\n2,x\n'
    with pytest.raises(InputError, match="span these lines, set 'quote' to \""):
        read_content(text)
    assert get_values_by_column(read_content(text, quote='"'))["b"] == ["p,q\nr,s\nt,u", "x"]
