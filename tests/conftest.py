"""Tiny models, meshes and corpora, made afresh by the tests."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

#: For anything in a browser, in milliseconds.
PATIENCE = 120_000
TINY_LAYERS = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}
CHAT_TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Those that need vLLM or Ray, and those that its older libraries bear on most."""
    for item in items:
        names = " ".join([item.nodeid, *item.fixturenames])
        if re.search("vllm|test_cluster|tests/model/test_(model|prompt|adapters)", names):
            item.add_marker("beside_vllm")


@pytest.fixture(scope="session")
def data():
    if "SHAPECHAT_DATA" not in os.environ:
        pytest.skip("SHAPECHAT_DATA does not name a folder of real objects")
    return Path(os.environ["SHAPECHAT_DATA"])


@pytest.fixture(scope="session")
def need():
    """Skip a test whose tool is absent, unless SHAPECHAT_REQUIRE lists it."""

    def check(found, name):
        if not found:
            required = name in os.environ.get("SHAPECHAT_REQUIRE", "").split(",")
            (pytest.fail if required else pytest.skip)(f"{name} is not installed")
        return found

    return check


@pytest.fixture(scope="session")
def tiny_decoder(tmp_path_factory):
    """A random two-layer Llama, with a byte-level tokenizer learnt from our conversations."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    folder = tmp_path_factory.mktemp("decoder")
    bpe = ByteLevelBPETokenizer()
    texts = [str(Path(__file__).parents[1] / "data/conversations/gso.jsonl")]
    bpe.train(texts, 1024, show_progress=False, special_tokens=["<|start|>", "<|end|>"])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer,
        eos_token="<|end|>",
        pad_token="<|end|>",
        chat_template=CHAT_TEMPLATE,
    )
    tokenizer.save_pretrained(folder)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        max_position_embeddings=512,
        # Large enough that the output depends on the whole prompt.
        initializer_range=0.2,
        tie_word_embeddings=True,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    decoder = LlamaForCausalLM(config)
    # A logit of zero never wins, so replies run to their limit until the model is trained.
    decoder.lm_head.weight.data[tokenizer.eos_token_id] = 0
    decoder.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_image_model(tmp_path_factory, tiny_decoder):
    """A random SigLIP of width 16."""
    from transformers import SiglipConfig, SiglipModel

    folder = shutil.copytree(tiny_decoder, tmp_path_factory.mktemp("siglip") / "model")
    text = TINY_LAYERS | {"vocab_size": 1024, "max_position_embeddings": 8}
    config = SiglipConfig(text_config=text, vision_config=TINY_LAYERS | {"image_size": 32})
    SiglipModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_describer(tmp_path_factory, tiny_decoder):
    """A random Idefics3, which makes four tokens of a view."""
    import torch
    from transformers import AutoTokenizer, Idefics3Config, Idefics3ForConditionalGeneration

    folder, tokenizer = (
        tmp_path_factory.mktemp("describer"),
        AutoTokenizer.from_pretrained(tiny_decoder),
    )
    tokenizer.add_tokens(["<end_of_utterance>", "<image>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    text = {"model_type": "llama", "vocab_size": len(tokenizer), "initializer_range": 0.5}
    config = Idefics3Config(
        text_config=TINY_LAYERS | text,
        vision_config=TINY_LAYERS | {"image_size": 32, "patch_size": 8},
        image_token_id=len(tokenizer) - 1,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_tower(tiny_decoder):
    """Fields of a `TowerConfig`. Any transformers model can stand in as the text encoder."""
    return {
        "points": 256,
        "groups": 16,
        "group_size": 8,
        "patch_widths": [8, 16, 32],
        "position_width": 16,
        "width": 32,
        "depth": 2,
        "heads": 2,
        "queries": 6,
        "projector_widths": [32, 64],
        "pooled_tokens": 2,
        "prompt_tokens": 1,
        "text_encoder": str(tiny_decoder),
    }


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tiny_decoder, tiny_tower):
    """The folder of a random model that names its decoder, and has LoRA matrices that matter."""
    import torch
    from shapechat.model.config import TowerConfig
    from shapechat.model.lora import add_lora
    from shapechat.model.modeling import new_model

    torch.manual_seed(0)
    tower = TowerConfig(**tiny_tower, labels=["ball", "box", "pole"], embedding_width=64)
    model = new_model(str(tiny_decoder), tower, lora={"r": 2, "init_lora_weights": False})
    add_lora(model.language_model, model.config.lora)
    model.tower.head.label_embeddings.normal_(std=0.1)
    folder = tmp_path_factory.mktemp("model")
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def meshes(tmp_path_factory):
    """A folder with the demo's examples, as chair.ply, table.ply, mug.ply and so on."""
    from shapechat.demo.examples import EXAMPLE_NAMES, example

    folder = tmp_path_factory.mktemp("meshes")
    for name in EXAMPLE_NAMES:
        (folder / f"{name.lower()}.ply").write_bytes(example(name).data)
    return folder


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, meshes):
    """Shard "seen" has chairs, tables and bottles; shard "held" has mugs."""
    from shapechat.shapes import load_cloud

    folder = tmp_path_factory.mktemp("corpus")
    for shard, labels in {"seen": ["chair", "table", "bottle"] * 2, "held": ["mug"]}.items():
        ids = [f"{shard}/{index}" for index in range(len(labels))]
        clouds = np.stack(
            [load_cloud(meshes / f"{n}.ply", 512, seed=i).points for i, n in enumerate(labels)]
        )
        xyz, rgb = (
            (clouds[..., :3] * 32767).astype("int16"),
            (clouds[..., 3:] * 255).astype("uint8"),
        )
        np.savez(folder / f"{shard}.npz", ids=ids, xyz=xyz, rgb=rgb)
        rows = (
            {"id": name, "label": label, "family": label, "has_color": True}
            for name, label in zip(ids, labels, strict=True)
        )
        (folder / f"{shard}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


@pytest.fixture(scope="session")
def records(corpus, tmp_path_factory):
    """A corpus with splits and records, among them some on generated objects' parts."""
    from shapechat.corpus.compose import compose_corpus

    out = tmp_path_factory.mktemp("records")
    compose_corpus(corpus, out, test_shards=["held"], generated=12, seed=0)
    return out


@pytest.fixture(scope="session")
def running():
    """Start a long-lived command; give it, and what it prints after `ready`."""

    @contextmanager
    def start(program, *arguments, ready, env=None):
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        env = os.environ | {"PYTHONUNBUFFERED": "1"} | (env or {})
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
            try:
                line = next((line for line in process.stdout if ready in line), None)
                assert line, "the command ended before it was ready"
                threading.Thread(target=process.stdout.read, daemon=True).start()
                yield process, line.partition(ready)[2].strip()
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session", params=["pointllm", "shapellm"])
def released(request, data, tmp_path_factory):
    """A tiny checkpoint in a released layout: its source, its import, and its authors' outputs."""
    from safetensors.torch import load_file
    from shapechat.model.adapters.convert import import_checkpoint

    root, folder = data / "released" / request.param, tmp_path_factory.mktemp(request.param)
    encoder = next(root.glob("*.pth"), None)
    import_checkpoint(str(root / "checkpoint"), folder, encoder)
    reference = load_file(root / "reference.safetensors")
    return SimpleNamespace(
        source=root / "checkpoint", encoder=encoder, folder=folder, reference=reference
    )


@pytest.fixture(scope="module")
def browser(need):
    """Not for the session, since Playwright's event loop would stop `asyncio.run` elsewhere."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    chromium = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    flags = [
        "--enable-unsafe-swiftshader",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium, args=flags)) as launched,
    ):
        yield launched


@pytest.fixture
def open_page(browser):
    """Open a tab, all in one browser. A script error or a request to elsewhere fails the test."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(PATIENCE)

    def start(url, width=1000):
        page, own = context.new_page(), (url.removesuffix("index.html"), "blob:", "data:")
        page.set_viewport_size({"width": width, "height": 720})
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        return page

    yield start
    context.close()
    assert faults == []
