"""Compile, without a GPU, exactly the kernels that the launchers ask for."""

import re
import subprocess
from types import SimpleNamespace

import pytest
import torch

triton = pytest.importorskip("triton")


def build(architecture, kernel, arguments, constants, **options):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource
    from triton.runtime.jit import mangle_type

    given = dict(zip(kernel.arg_names, arguments, strict=False))
    constants = constants | {name: None for name, value in given.items() if value is None}
    signature = {
        name: "constexpr" if name in constants else mangle_type(given[name])
        for name in kernel.arg_names
    }
    aligned = {
        (i,): [["tt.divisibility", 16]]
        for i, (name, value) in enumerate(given.items())
        if torch.is_tensor(value) or (name == "stride" and value % 16 == 0)
    }
    source = ASTSource(kernel, signature, constants, aligned)
    target = GPUTarget("cuda", architecture, 32)
    return triton.compile(source, target, options)


@pytest.mark.parametrize(
    ("architecture", "size", "k", "ragged", "kernels"),
    [
        (80, 10_000, 32, False, {"sample_in_registers", "search"}),
        (90, 2048, 32, False, {"sample_in_registers", "search"}),
        (90, 10_000, 32, False, {"sample_in_registers", "search"}),
        (90, 1_000_000, 40, True, {"nominate", "elect", "search"}),
    ],
)
def test_no_spills_and_no_fused_rounding(
    architecture, size, k, ragged, kernels, monkeypatch, tmp_path
):
    from shapechat.kernels.gpu import launch as gpu

    built = []
    monkeypatch.setattr(
        gpu,
        "launch",
        lambda kernel, _, warps, *arguments, **constants: built.append(
            build(architecture, kernel, arguments, constants, num_warps=warps, **gpu.OPTIONS)
        ),
    )
    # The number of samples is a run-time argument, so these builds serve every count.
    gpu.group(torch.zeros(1, size, 6), 2, k, torch.tensor([size]) if ragged else None, 0)

    assert {kernel.name for kernel in built} == {"to_planes", *kernels}
    for kernel in built:
        (tmp_path / "cubin").write_bytes(kernel.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "cubin"]
        spilled = re.search(r"STACK:(\d+) .*LOCAL:0 ", subprocess.check_output(command, text=True))
        # On sm_80, ptxas gives up a few of the search's registers to fit more warps.
        assert int(spilled[1]) <= (128 if (architecture, kernel.name) == (80, "search") else 0)
        # ptxas may fuse a multiply and an add only if they name no rounding mode.
        assert not re.search(r"\b(fma\.\w+|mul|add|sub)(\.ftz)?\.f32", kernel.asm["ptx"])


@pytest.mark.parametrize(
    ("architecture", "dtype", "shared_kib"),
    [(86, torch.bfloat16, 99), (86, torch.float32, 99), (90, torch.bfloat16, 227)],
)
def test_the_engines_kernels_fit_shared_memory(architecture, dtype, shared_kib, monkeypatch):
    from shapechat.serve.engines.local.backends.gpu import GpuBackend
    from shapechat.serve.engines.local.backends.interface import Chunk

    def run(kernel, *arguments, grid, warmup, num_warps=4, num_stages=3, **constants):
        given = zip(kernel.params, arguments, strict=False)
        constants |= {each.name: value for each, value in given if each.is_constexpr}
        options = {"num_warps": num_warps, "num_stages": num_stages}
        built.append(build(architecture, kernel, arguments, constants, **options))

    built, config = [], SimpleNamespace(num_attention_heads=32, num_key_value_heads=8)
    monkeypatch.setattr(triton.JITFunction, "run", run)
    backend = GpuBackend(SimpleNamespace(config=config, device="cpu", dtype=dtype))
    rows, cache = torch.zeros(200, 4096, dtype=dtype), torch.zeros(1, 2, 8, 200, 128, dtype=dtype)
    backend.add_and_normalise(rows.float(), rows, torch.ones(4096), 1e-5)
    backend.gate(rows)
    for count in 8, 200:
        plan = backend.plan([Chunk(cache, 0, rows[:count], 1)], count)
        backend.attend(rows.new_zeros(count, 48, 128), torch.zeros(count, 2, 128), plan, 0)
    assert len(built) == 6 and max(kernel.metadata.shared for kernel in built) <= shared_kib * 1024
