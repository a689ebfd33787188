import pytest
from shapechat.corpus.templates.copy import compose_corpus


@pytest.fixture(scope="session")
def records(corpus, tmp_path_factory):
    """A corpus with splits and records, among them some on generated objects' parts."""
    out = tmp_path_factory.mktemp("records")
    compose_corpus(corpus, out, test_shards=["held"], generated=12, seed=0)
    return out
