from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def with_input_folder(in_own_folder):
    Path("in").mkdir()
