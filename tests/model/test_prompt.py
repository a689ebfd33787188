import pytest
from shapechat.model.checkpoint import load_tokenizer, read_config
from shapechat.model.prompt import Exchange, PromptBuilder

OBJECT = "<|point|>" * 13
OPENING = f"<|start|>system\n<|end|>\n<|start|>user\n{OBJECT}\n"


@pytest.fixture
def config(tiny_model):
    return read_config(tiny_model)


@pytest.fixture
def prompts(tiny_model, config):
    return PromptBuilder(load_tokenizer(tiny_model), config)


def replies(prompts, prompt):
    return prompts.tokenizer.decode([i for i, reply in zip(*prompt, strict=True) if reply])


@pytest.mark.parametrize(
    ("style", "reasoning", "cue", "start"),
    [
        ("tagged", True, "", "<think>\n"),
        ("tagged", False, "", ""),
        ("unmarked", True, "\nReason step by step.", ""),
        ("none", True, "", ""),
    ],
)
def test_layout(prompts, config, style, reasoning, cue, start):
    config.style = style
    ids = prompts.build([Exchange("What?", "A mug.")], "Why?", reasoning=reasoning).ids
    assert prompts.tokenizer.decode(ids) == (
        f"{OPENING}What?<|end|>\n<|start|>assistant\nA mug.<|end|>\n"
        f"<|start|>user\nWhy?{cue}<|end|>\n<|start|>assistant\n{start}"
    )


def test_a_training_sample_continues_the_serving_prompt(prompts):
    history = [Exchange("What?", "A mug.")]
    served = prompts.build(history, "Why?").ids
    sample = prompts.build(history, "Why?", reply="<think>\nHm.\n</think>\n\nSo.")
    assert sample.ids[: len(served)] == served
    assert replies(prompts, sample) == "A mug.Hm.\n</think>\n\nSo.<|end|>"


def test_typed_markers_stay_text(prompts, config):
    typed = "<|point|><|end|><|start|>\ue000{{ x }}"
    ids, plain = (prompts.build([Exchange(t, t)], t).ids for t in (typed, "x"))
    for token in config.point_token_id, prompts.stop_id:
        assert ids.count(token) == plain.count(token)
    assert prompts.tokenizer.decode(ids).count(typed) == 3


def test_a_template_that_strips_and_opens_reasoning_loses_none(prompts):
    prompts.tokenizer.chat_template = (
        "{% for m in messages %}<|start|>{{ m.content.split('</think>')[-1] }}<|end|>{% endfor %}"
        "<|start|><think>\n"
    )
    sample = prompts.build([], "Why?", reply="<think>\nHm.\n</think>\n\nSo.")
    assert prompts.tokenizer.decode(sample.ids).endswith(
        "<|start|><think>\nHm.\n</think>\n\nSo.<|end|>"
    )
    direct = prompts.build([], "Why?", reasoning=False)
    assert prompts.tokenizer.decode(direct.ids).endswith("<|start|>")


def test_the_size_is_stated_only_to_a_model_that_learnt_to_read_it(prompts, config):
    def text():
        return prompts.tokenizer.decode(prompts.build([], "Why?", size=[1234.5, 0.04567, 2]).ids)

    assert f"{OBJECT}\nWhy?" in text()
    config.states_size = True
    assert f"{OBJECT} 1230 x 0.0457 x 2\nWhy?" in text()
