import pytest

from stillheart_core.errors import StillheartError
from stillheart_core.outputs import create_output_directory, create_output_file, escape_spreadsheet_text


def write_output(create_output, path, text, error=None):
    with create_output(path) as partial_path:
        (partial_path / "a.txt" if partial_path.is_dir() else partial_path).write_text(text)
        if error:
            raise error


@pytest.mark.parametrize("create_output", [create_output_file, create_output_directory])
def test_interrupted_output_leaves_nothing_and_a_finished_one_is_never_replaced(tmp_path, create_output):
    path = tmp_path / "result"
    with pytest.raises(KeyboardInterrupt):
        write_output(create_output, path, "partial", KeyboardInterrupt)
    assert not list(tmp_path.iterdir())
    write_output(create_output, path, "first")
    with pytest.raises(StillheartError, match="never overwritten"):
        write_output(create_output, path, "second")
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["first"]


def test_file_that_appears_during_the_write_is_kept(tmp_path):
    with pytest.raises(StillheartError, match="exists"), create_output_file(tmp_path / "a") as partial_path:
        partial_path.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert (tmp_path / "a").read_text() == "theirs"


def test_only_formulas_are_escaped():
    assert [escape_spreadsheet_text(text) for text in ("=1+1", " @a", "G1", "")] == [
        "'=1+1",
        "' @a",
        "G1",
        "",
    ]
