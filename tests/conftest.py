import signal

import pytest
from hypothesis import settings

from stillheart_core.paths import get_data_directory

# A background job inherits SIGINT as ignored, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "graph" and item.path.parent.parent.name == "tests":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def get_dataset():
    """Return a function that gives a data set's directory, and skips the test if it is missing."""

    def get_dataset_directory(name):
        directory = get_data_directory() / name
        if not directory.is_dir():
            pytest.skip(f"needs the data set {name} under STILLHEART_DATA; see `stillheart data --help`")
        return directory.resolve()

    return get_dataset_directory


@pytest.fixture(scope="session")
def data(get_dataset):
    """The directory of the data sets that `stillheart data` downloads by default."""
    for name in ("breathing", "heartbeats", "jigsaws-tcn-scores"):
        get_dataset(name)
    return get_dataset("hamlyn").parent
