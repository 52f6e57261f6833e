import gc

import pytest
import torch
from hypothesis import settings

from course.policies import load_language_policy
from course.tasks import ArithmeticChains

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_collection_finish():
    gc.freeze()  # Loading a model collects garbage, which would search every library each time.


@pytest.fixture(scope="session")
def tiny():
    """The shipped model, shared between tests that do not train it."""
    return load_language_policy()


@pytest.fixture
def short_task():
    return ArithmeticChains(length=3)


@pytest.fixture(scope="session")
def agent():
    return load_language_policy("tiny-agent")


@pytest.fixture(scope="session")
def chat_model(tmp_path_factory):
    from support.chat_models import save_chat_model

    return save_chat_model(tmp_path_factory.mktemp("chat"))
