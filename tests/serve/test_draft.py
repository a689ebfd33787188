"""Replies from a scripted decoder."""

import random
from dataclasses import replace

import pytest
from shapechat.model.checkpoint import load_tokenizer, read_config
from shapechat.model.prompt import PromptBuilder
from shapechat.serve import Options
from shapechat.serve.draft import Draft


@pytest.fixture(scope="module")
def write(tiny_model):
    """Each script is what the engine writes in one call, before its stop token."""
    prompts = PromptBuilder(load_tokenizer(tiny_model), read_config(tiny_model))

    def run(options, *scripts, style="tagged", seed=0):
        draft, rng, deltas = (
            Draft(prompts, style, options, options.max_tokens),
            random.Random(seed),
            [],
        )
        for script in scripts:
            ids, is_interrupted = [*prompts.markup(script), prompts.stop_id][: draft.room], False
            while not is_interrupted:
                count = rng.randint(1, 8)
                new, is_interrupted = draft.take(ids[:count])
                ids, deltas = ids[count:], deltas + new
            if draft.finish_reason:
                break
        for part in "reasoning", "answer":
            assert "".join(d.text for d in deltas if d.part == part) == getattr(draft, part)
        assert draft.finish_reason and len(draft.ids) <= options.max_tokens
        return (
            draft.reasoning,
            draft.answer,
            draft.finish_reason,
            prompts.tokenizer.decode(draft.ids),
        )

    return run


@pytest.mark.parametrize("style", ["tagged", "unmarked"])
def test_endless_reasoning_leaves_room_for_the_answer(write, style):
    for limit in 64, 99, 512:
        reasoning, answer, *_ = write(Options(max_tokens=limit), "so " * 600, "A mug.", style=style)
        assert reasoning.startswith("so so") and answer == "A mug."


def test_reasoning_is_closed_once_wherever_its_cap_falls(write):
    for cap in range(1, 16):
        options = Options(max_reasoning_tokens=cap, schema={})
        reasoning, answer, _, text = write(options, "It is.\n</think>\n\nA mug.", "7")
        assert "It is.".startswith(reasoning) and answer == "7"
        assert text.endswith("\n</think>\n\n7<|end|>") and text.count("<") == 2


@pytest.mark.parametrize(
    ("style", "script"),
    [("tagged", "It is.\n</think>\n\nA mug."), ("tagged", "It is."), ("unmarked", "It is.\n\nA")],
)
def test_a_schema_takes_over_when_the_reasoning_ends(write, style, script):
    assert write(Options(schema={}), script, "[1]", style=style)[:3] == ("It is.", "[1]", "stop")


def test_stops_cut_the_answer_alone_however_the_tokens_come(write):
    rng = random.Random(0)
    for seed in range(200):
        answer, stop = ("".join(rng.choices("ab .é\n", k=k)) for k in (20, rng.randint(1, 3)))
        answer, options = f"x{answer}", Options(stop=stop)
        script = f"a.{stop}b\n</think>\n\n{answer}"
        written = write(options, script, seed=seed)
        assert written[:3] == (f"a.{stop}b", answer.partition(stop)[0].rstrip(), "stop")
        assert written == write(options, script, seed=-1)
        assert write(replace(options, stop=()), script)[1] == answer.rstrip()
