"""The one reader of tables: motion, registration points and kinematics."""

from stillheart_core.tables.files import TABLE_SUFFIXES, name_file_in_errors, read_table, read_text, write_csv
from stillheart_core.tables.headings import LENGTH_UNITS
from stillheart_core.tables.table import Table

__all__ = [
    "LENGTH_UNITS",
    "TABLE_SUFFIXES",
    "Table",
    "name_file_in_errors",
    "read_table",
    "read_text",
    "write_csv",
]
