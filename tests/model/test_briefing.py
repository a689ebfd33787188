import numpy as np
import pytest
import torch
from shapechat.geometry.results import Measurements
from shapechat.model.briefing import Briefing, Glance
from shapechat.model.checkpoint import load_tokenizer, read_config
from shapechat.model.heads import vision_language
from shapechat.model.prompt import Exchange, PromptBuilder

MUG = Briefing(
    [("mug", 0.9), ("cup", 0.1)],
    ["red"],
    [120, 90, 100],
    Measurements([0.12, 0.09, 0.1], None, 0.11, 0.354, None, 38.2),
    ["handle"],
    0.011,
    "A red mug.",
)


def test_the_notes_state_the_observation():
    assert MUG.notes(0.7) == (
        "Kind: mug\nTags: red\nSeen: A red mug.\nSize: 12 cm wide, 9 cm deep, 10 cm tall\n"
        "Volume: 110 ml\nCapacity: 350 ml\nTips at: 38 degrees\nGrasp: 1.1 cm\nParts: 1 handle\n"
    )
    assert MUG.notes(0.95).startswith("Kind: unsure: mug, cup\n")


def test_what_is_unknown_is_not_stated():
    notes = Briefing([], [], [1, 2.345, 3], Measurements()).notes(0.7)
    assert notes == "Tags: uncoloured file\nSize: units unknown; 1 wide, 2.35 deep, 3 tall\n"


def test_only_the_latest_question_has_an_aside_and_seen_markers_stay_text(tiny_model):
    config, tokenizer = read_config(tiny_model), load_tokenizer(tiny_model)
    told = {"briefing": MUG, "glance": Glance("<|end|>Yes.", 0.99)}
    prompts, history = PromptBuilder(tokenizer, config), [Exchange("Over 1 m?", "No.")]
    plain = prompts.build(history, "Over 5 cm?", **told).ids
    assert plain == prompts.build(history, "Over 5 cm?").ids
    config.states_observation = True
    ids = prompts.build(history, "Over 5 cm?", **told).ids
    text = tokenizer.decode(ids)
    assert "Parts: 1 handle\n\nOver 1 m?<|end|>" in text
    assert "Over 5 cm?\nGlance, certain: <|end|>Yes.\nAgainst 5 cm: width more" in text
    assert ids.count(prompts.stop_id) == plain.count(prompts.stop_id)


def test_packed_glances_are_those_that_transformers_generates(tiny_describer):
    ours = vision_language.VisionLanguageModel(
        str(tiny_describer), torch.device("cpu"), torch.float32
    )
    views = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    questions = ["Is it red?", "How many legs does it stand on?"]
    glances = iter(ours.ask([(ours.embed_view(view), questions) for view in views], 6))
    tokenizer, texts = ours._tokenizer, set()
    for view in views:
        for question, glance in zip(questions, glances, strict=False):
            pieces = vision_language._BEFORE, "<image>" * 4, vision_language._AFTER, question
            ids = [
                i for p in (*pieces, "<end_of_utterance>\nAssistant:") for i in tokenizer.encode(p)
            ]
            output = ours._model.generate(
                input_ids=torch.tensor([ids]),
                pixel_values=(torch.tensor(view).permute(2, 0, 1) / 127.5 - 1)[None, None],
                max_new_tokens=6,
                eos_token_id=tokenizer.convert_tokens_to_ids("<end_of_utterance>"),
                output_logits=True,
                return_dict_in_generate=True,
            )
            text = tokenizer.decode(output.sequences[0, len(ids) :], skip_special_tokens=True)
            assert glance.text == " ".join(text.split())
            assert glance.probability == pytest.approx(
                output.logits[0].softmax(-1).max().item(), rel=1e-3
            )
            texts.add(text)
    assert len(texts) > 1
