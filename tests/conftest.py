import os

import pytest

os.environ.setdefault("GLOG_v", "3")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MindSpore too leaves files where it runs.
