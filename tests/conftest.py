import os

import pytest
from hypothesis import settings
from support import Prov

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Each test works in a folder of its own, with its own hash memo and none of the user's settings."""
    for name in list(os.environ):
        if name.startswith(("PROV_", "AWS_", "GIT_", "SOURCE_DATE_EPOCH")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def prov(tmp_path):
    return Prov(tmp_path / ".prov")
