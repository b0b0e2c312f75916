import pandas as pd
import pytest

from mlcore.runtime.value_parsing import UniqueValues, format_cell
from mlcore.runtime.writers import escape_formulas
from tests.helpers.files import read_content, to_nullable_list


@pytest.mark.parametrize("dtype", ["str", object, "category", "string[pyarrow]"])
def test_formulas_are_escaped_and_numbers_are_not(dtype):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\tx"]
    non_formulas = ["-5", "-1.234,5 TL", "+3%", "-", "a=b", None]
    frame = pd.DataFrame({"=name": pd.Series(formulas + non_formulas, dtype=dtype), "n": -1.5})
    escaped = escape_formulas(frame)
    assert list(escaped) == ["'=name", "n"]
    assert (
        to_nullable_list(escaped["'=name"])
        == [f"'{formula}" for formula in formulas] + non_formulas
    )
    assert escaped["n"].tolist() == [-1.5] * 12
    assert to_nullable_list(frame["=name"]) == formulas + non_formulas


def test_escaping_preserves_duplicate_labels():
    frame = pd.DataFrame([["=a", 1], ["b", "=c"]], columns=["x", "x"], index=[7, 7])
    assert escape_formulas(frame).to_csv(lineterminator="\n") == ",x,x\n7,'=a,1\n7,b,'=c\n"


def test_format_cell():
    assert [format_cell(value) for value in (3.0, 2.5, True, "007")] == ["3", "2.5", "True", "007"]


def test_schema_parsing_matches_reader():
    rows = '1,0.5,"2,5",2024-01-31,2024-01-31T10:00:00Z,01/01/2024,Oslo,true\n' * 12
    table = read_content("a,b,c,d,e,f,g,h\n" + rows + "NA,inf,-,?,,,Rome,\n")
    for column in table.schema.columns:
        parsed, invalid_values = UniqueValues.from_series(table.grid.cells[column.name]).parse(
            column
        )
        assert (to_nullable_list(parsed), len(invalid_values)) == (
            to_nullable_list(table.frame[column.name]),
            0,
        )
