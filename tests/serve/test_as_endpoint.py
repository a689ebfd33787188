"""The annotator and the judge against a real OpenAI-compatible server: stock `vllm serve`.

Its decoder knows each kind of reply as one token, and would repeat the first for ever. So a right
reply shows that the server took our request, and followed our schema.
"""

import json

import pytest
import torch
from shapechat.corpus.annotate.run import annotate_corpus
from shapechat.corpus.endpoint import Endpoint, EndpointError
from shapechat.corpus.shards import shard_names
from shapechat.corpus.store import read_records
from shapechat.judge.cases import Case
from shapechat.judge.remote import EndpointJudge
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from ..conftest import CHAT_TEMPLATE
from ..corpus.helpers import build_boxes
from ..corpus.test_annotate import GOOD
from ..judge.references import RECORDS

REPLIES = [
    {"unasked": True},
    GOOD,
    {"reason": "Right.", "tru": 5, "comp": 4},
    {"reason": "Thin.", "obj": 3, "func": 2, "inter": 1},
]


def write_parrot(folder):
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    replies = [as_bytes.pre_tokenize_str(json.dumps(reply))[0][0] for reply in REPLIES]
    words = [*replies, *sorted(as_bytes.alphabet())]
    plain = Tokenizer(models.BPE({word: number for number, word in enumerate(words)}, []))
    plain.pre_tokenizer, plain.decoder = as_bytes, decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=plain, eos_token="<|end|>", chat_template=CHAT_TEMPLATE
    )
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        num_hidden_layers=1,
        max_position_embeddings=4096,
        **sizes,
        **ends,
    )
    decoder = LlamaForCausalLM(config).requires_grad_(False)
    decoder.model.embed_tokens.weight.fill_(1)
    decoder.lm_head.weight.zero_()[: len(replies)] = torch.linspace(2, 1, len(replies))[:, None]
    decoder.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def endpoint(stock_vllm, tmp_path_factory):
    folder = write_parrot(tmp_path_factory.mktemp("parrot"))
    with stock_vllm(folder, "parrot", "--api-key=right") as url:
        yield lambda model="parrot", key="right", **settings: Endpoint(
            url, model, tmp_path_factory.mktemp("cache") / "replies.sqlite", key, **settings
        )


def test_the_annotator_stores_what_the_server_wrote(endpoint, tmp_path):
    corpus = build_boxes(tmp_path, ["bin", "crate"], "train")
    for wrong, cause in [
        ({"key": "wrong"}, "check the key"),
        ({"model": "other"}, "check the URL and the model"),
    ]:
        with pytest.raises(EndpointError, match=cause):
            annotate_corpus(corpus, endpoint(**wrong))
    outcome = annotate_corpus(corpus, right := endpoint())
    stored = [each for shard in shard_names(corpus) for each in read_records(corpus, shard)]
    assert (outcome.written, outcome.failures, right.usage["requests"]) == (2, {}, 2)
    assert [(*s.record.steps, s.record.conclusion) for s in stored] == [tuple(GOOD.values())] * 2
    assert right.usage["tokens"] > 2000


def test_the_judge_reads_both_verdicts_and_survives_a_case_that_is_too_long(endpoint, tiny_decoder):
    mug = RECORDS["mug"]
    cases = [Case(mug, "mug", "It has a handle.", "A mug."), Case(mug, "mug", None, "mug " * 2000)]
    judged, long = EndpointJudge(endpoint(), text_encoder=str(tiny_decoder)).score(cases)
    assert judged.scores == {"TRU": 5, "COMP": 4, "OBJ": 3, "FUNC": 2, "INTER": 1}
    assert judged.reasons == ("Right.", "Thin.")
    assert not long.scores and "status 400" in long.failures[0].cause
