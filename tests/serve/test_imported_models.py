import pytest
from shapechat.serve import RequestError


@pytest.mark.parametrize("engine", ["local", "vllm"])
def test_both_engines_write_the_reference_tokens(serve, released, engine):
    cloud = released.reference["points_raw"]
    with serve(engine, model=released.folder) as server:
        reply = server.client.ask(cloud, "What is this?", max_tokens=16)
        assert reply.token_ids == released.reference["greedy_ids"].tolist()
        with pytest.raises(RequestError, match="no embedding head"):
            server.client.embed([cloud])
