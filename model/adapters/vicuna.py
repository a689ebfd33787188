"""The conversation format that both released models were trained in."""

from pathlib import Path
from typing import Any

from tokenizers import AddedToken, normalizers
from transformers import LlamaTokenizer, PreTrainedTokenizerFast

from ..config import ModelError

SYSTEM_PROMPT = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions."
)
# The spaces between the parts are absent because each part is tokenised apart, and gains one.
_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "{% if message.role == 'user' %}USER:{% if loop.index0 < 2 %}GAP{% endif %}"
    "{% elif message.role == 'assistant' %}ASSISTANT:{% endif %}"
    "{{ message.content }}{% if message.role == 'assistant' %}{{ eos_token }}{% endif %}"
    "{% endfor %}{% if add_generation_prompt %}ASSISTANT:{% endif %}"
)


def vicuna_tokenizer(folder: Path, gap: str, added: list[str]) -> Any:
    """The checkpoint's tokenizer, with `gap` before the object and `added` as further tokens."""
    if not (folder / "tokenizer.model").is_file():
        raise ModelError(f"{folder} has no tokenizer.model.")
    backend = LlamaTokenizer.from_pretrained(folder).backend_tokenizer
    # Plain SentencePiece, which opens every text with a space even if it has one already.
    backend.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    backend.pre_tokenizer = None
    markers = ["<s>", "</s>", "<unk>", *added]
    backend.add_special_tokens(
        [AddedToken(word, special=True, normalized=False) for word in markers]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<s>",
        eos_token="</s>",
        unk_token="<unk>",
        chat_template=_TEMPLATE.replace("GAP", gap),
    )
