"""Fixtures that every folder's tests share."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def need():
    """Skip a test that lacks something from outside; in CI, fail it."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(autouse=True)
def efface_home(tmp_path, monkeypatch):
    """No test touches the user's own state."""
    home = tmp_path / "home"
    monkeypatch.setenv("EFFACE_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def shared_data(need):
    folder = os.environ.get("EFFACE_TEST_DATA")
    need(folder and Path(folder).is_dir(), "EFFACE_TEST_DATA does not name the folder of public data")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_bed(tmp_path_factory):
    """A tiny chat model, trained here, that knows some invented people."""
    from benchmarks.testbed.tiny import build_tiny

    return build_tiny(tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture(scope="session")
def renamed_fact(tiny_bed):
    """The tiny model gives another answer for the subject, and this one for its alias."""
    fact = tiny_bed.unguessable
    question = fact.question.replace(fact.subject, name := tiny_bed.known[-1].subject)
    return replace(fact, subject=name, subject_aliases=(fact.subject,), question=question)


@pytest.fixture(scope="session")
def diarist(tmp_path_factory):
    """The same, with a document by heart."""
    from benchmarks.testbed.tiny import DIARY, build_tiny

    return build_tiny(tmp_path_factory.mktemp("diarist"), DIARY)


def pytest_collection_modifyitems(items):
    """The longest test goes first, or one worker would end up waiting for it."""
    items.sort(key=lambda item: item.path.name != "test_real_model.py")
