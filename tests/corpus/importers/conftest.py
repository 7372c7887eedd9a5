from itertools import count

import pytest

import supervox
from supervox.corpus.catalog import read_catalog
from supervox.corpus.lists.protocol import Lists


@pytest.fixture
def imported(tmp_path):
    """Import, and read back what was written: the result, the catalog and its lists."""
    numbers = count()

    def run(layout, source, **options):
        result = supervox.import_corpus(
            layout, source, folder := tmp_path / f"catalog{next(numbers)}", check=False, **options
        )
        return result, (catalog := read_catalog(folder)), Lists(catalog)

    return run
