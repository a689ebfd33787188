"""Base models, from a hub cache and a hub that the tests make."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants
from shapechat.model.checkpoint import locate, tokenizer_with_point
from shapechat.model.config import ModelError, TowerConfig
from shapechat.model.modeling import new_model


def test_a_new_model_pins_its_base_decoder(tiny_decoder, tiny_tower, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    repository, commit = tmp_path / "models--some--decoder", "a1" * 20
    shutil.copytree(tiny_decoder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    model = new_model("some/decoder", TowerConfig(**tiny_tower | {"text_encoder": None}))
    (repository / "refs/main").write_text("b2" * 20)
    assert model.config.base_decoder == f"some/decoder@{commit}"
    assert locate(model.config.base_decoder).name == commit


def test_a_cached_config_alone_is_not_taken_for_the_model(tiny_decoder, tmp_path, monkeypatch):
    def fetch(*_, local_files_only=False, **__):
        return tmp_path if local_files_only else tiny_decoder

    shutil.copy(tiny_decoder / "config.json", tmp_path)
    monkeypatch.setattr("shapechat.model.checkpoint.snapshot_download", fetch)
    assert locate("some/decoder") == tiny_decoder


@pytest.mark.parametrize("listed", [True, False])
def test_a_gated_model_says_to_log_in(tmp_path, monkeypatch, listed):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            files = [{"type": "file", "path": "config.json", "size": 2, "oid": "c" * 40}]
            info = {"id": "some/gated", "sha": "a" * 40, "siblings": [{"rfilename": "config.json"}]}
            is_open = listed and self.path.startswith("/api/")
            self.send_response(200 if is_open else 401)
            self.send_header("X-Error-Code", "" if is_open else "GatedRepo")
            self.end_headers()
            if is_open:
                self.wfile.write(json.dumps(files if "/tree/" in self.path else info).encode())

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        url = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        files = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        try:
            for _ in range(2):
                with pytest.raises(ModelError, match="hf auth login"):
                    locate("some/gated")
        finally:
            hub.shutdown()


def test_a_byte_level_tokenizer_that_claims_to_be_llamas_keeps_its_spaces(tiny_decoder, tmp_path):
    folder = shutil.copytree(tiny_decoder, tmp_path / "decoder")
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    settings["tokenizer_class"] = "LlamaTokenizerFast"
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer_with_point(folder).save_pretrained(tmp_path / "saved")
    for source in folder, tmp_path / "saved":
        tokenizer, text = tokenizer_with_point(source), "It is a mug.\n\nLift it."
        assert tokenizer.decode(tokenizer.encode(text, add_special_tokens=False)) == text
