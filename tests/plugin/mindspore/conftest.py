import pytest

import gkfuse.mindspore


@pytest.fixture(autouse=True)
def disabled_afterwards():
    yield
    gkfuse.mindspore.disable()
