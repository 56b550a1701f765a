import pytest


@pytest.fixture(autouse=True)
def own_profile(tmp_path_factory, monkeypatch):
    profile = tmp_path_factory.mktemp("profile")
    monkeypatch.setattr("generator.publish.signed_store.user_cache_path", lambda name: profile / name)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    return profile
