import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillheart_core.tables import read_table


@pytest.mark.slow
@given(
    row_count=st.integers(1, 40),
    width=st.integers(3, 9),
    delimiter=st.sampled_from([",", ";", "\t", " ", "|", ", "]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    preamble=st.lists(
        st.sampled_from(["", "Übung 3", "rate,60", "# 1 2 3 4", "taken by Zoë, at noon"]), max_size=4
    ),
    has_header=st.booleans(),
    has_final_newline=st.booleans(),
)
def test_table_is_read_whatever_its_dialect(
    tmp_path_factory, row_count, width, delimiter, encoding, newline, preamble, has_header, has_final_newline
):
    values = np.random.default_rng(row_count).normal(0, 50, (row_count, width)).round(3)
    names = [f"c{index}_µm" for index in range(width)]
    rows = [names] * has_header + [[f"{value:.3f}" for value in row] for row in values]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    lines = [*preamble, *map(delimiter.join, rows), *[""] * has_final_newline]
    path.write_bytes(newline.join(lines).encode(encoding))
    table = read_table(path)
    np.testing.assert_allclose(table.get_numbers(), values)
    if has_header:
        assert table.get_metres_per_unit(table.find_column("c1")) == 1e-6
        assert table.find_column("c1") == 1


@pytest.mark.parametrize("header", ["", "first last label\n"])
def test_text_column_beside_few_numbers(header, tmp_path):
    (tmp_path / "labels.txt").write_text(f"{header}1 40 G1 \n41 80 G11\n")
    table = read_table(tmp_path / "labels.txt", min_number_count=2)
    assert table.get_numbers([0, 1]).tolist() == [[1, 40], [41, 80]]
    assert (table.get_text(1), table.get_text(2)) == (["40", "80"], ["G1", "G11"])
