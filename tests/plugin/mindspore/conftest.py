import os

os.environ.setdefault("GLOG_v", "3")

import pytest

import gkfuse.mindspore


@pytest.fixture(autouse=True)
def fresh_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MindSpore leaves files where it runs.
    yield
    gkfuse.mindspore.disable()
