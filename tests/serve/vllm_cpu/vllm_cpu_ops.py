"""PyTorch versions of the native CPU operations that vLLM's PyPI wheel leaves out.

With this folder on PYTHONPATH, vLLM loads it as a plugin and runs without a GPU. Its scheduler,
caches and server stay stock. This leans on vLLM 0.32's private names, so it is for tests only.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F


def map_slots(table, requests, starts, positions):
    for row, (start, end) in enumerate(pairwise(starts[: requests + 1].tolist())):
        span = positions[start:end]
        blocks = table.block_table.gpu[row, span // table.block_size]
        table.slot_mapping.gpu[start:end] = blocks * table.block_size + span % table.block_size


def store(keys, values, key_cache, value_cache, slots, *_, **__):
    """Each cache is [blocks, heads, block size, head size]. A negative slot is padding."""
    (tokens,) = torch.where(slots[: len(keys)] >= 0)
    block, offset = torch.unravel_index(slots[tokens], (len(key_cache), key_cache.shape[2]))
    for cache, rows in (key_cache, keys), (value_cache, values):
        cache[block, :, offset] = rows[tokens]


def attend(*, query, key_cache, value_cache, output, query_start_loc, seq_lens, **settings):
    assert settings["causal"] and settings["sliding_window"] == -1 and not settings["softcap"]
    spans = pairwise(query_start_loc.tolist())
    for (start, end), length, blocks in zip(
        spans, seq_lens.tolist(), settings["block_table"], strict=False
    ):
        used = blocks[: (length - 1) // key_cache.shape[2] + 1].long()
        keys, values = (
            cache[used].movedim(1, 0).flatten(1, 2)[:, :length]
            for cache in (key_cache, value_cache)
        )
        visible = torch.arange(length) <= torch.arange(length - (end - start), length)[:, None]
        output[start:end] = F.scaled_dot_product_attention(
            query[start:end].movedim(1, 0),
            keys,
            values,
            visible,
            scale=settings["scale"],
            enable_gqa=True,
        ).movedim(0, 1)


def sample(logits, seeds):
    generators = (torch.Generator().manual_seed(seed) for seed in seeds.tolist())
    rows = zip(logits.softmax(-1), generators, strict=True)
    return torch.cat([torch.multinomial(row, 1, generator=generator) for row, generator in rows])


def register():
    from vllm import _custom_ops
    from vllm.model_executor.layers import utils
    from vllm.v1.worker.block_table import BlockTable

    native = torch.ops._C
    native.init_cpu_memory_env = lambda *_: None
    native.greedy_argmax = lambda logits: logits.argmax(-1).flatten()
    native.fused_gumbel_argmax = sample
    BlockTable.compute_slot_mapping = map_slots
    _custom_ops.cpu_attn_get_scheduler_metadata = lambda **_: None
    _custom_ops.cpu_attn_reshape_and_cache = store
    _custom_ops.cpu_attention_with_kv_cache = attend
    # On a CPU with AMX, vLLM would choose a native matrix product.
    utils.check_cpu_sgl_kernel = lambda *_, **__: False
