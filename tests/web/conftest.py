import os

import pytest

from tests.browser import serving


@pytest.fixture(scope="session")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="session")
def address(uploads):
    with serving({**os.environ, "TMPDIR": str(uploads)}) as address:
        yield address
