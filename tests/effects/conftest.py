"""A small profile of a model that was built in Python."""

import pytest

from skdpmi import profile


@pytest.fixture(scope="session")
def first_layer(wordy_gpt2, tokenizer, texts):
    return profile(wordy_gpt2, texts, tokenizer=tokenizer, layers=[0], measurements="concepts")
