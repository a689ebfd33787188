"""Compile, without a GPU, exactly the kernels that the launchers ask for."""

import re
import subprocess

import pytest
import torch

triton = pytest.importorskip("triton")


def build(architecture, kernel, warps, arguments, constants):
    from shapechat.kernels.gpu.launch import OPTIONS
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
        (i,): [["tt.divisibility", 16]] for i, a in enumerate(arguments) if torch.is_tensor(a)
    }
    source = ASTSource(kernel, signature, constants, aligned)
    target = GPUTarget("cuda", architecture, 32)
    return triton.compile(source, target, {"num_warps": warps, **OPTIONS})


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize(
    ("size", "k", "ragged", "kernels"),
    [
        (2048, 32, False, {"sample_in_registers", "search"}),
        (8192, 32, False, {"sample_in_registers", "search"}),
        (10_000, 32, False, {"sample_in_registers", "search"}),
        (1_000_000, 40, True, {"nominate", "elect", "search"}),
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
            build(architecture, kernel, warps, arguments, constants)
        ),
    )
    # The number of samples is a run-time argument, so these builds serve every count.
    gpu.group(torch.zeros(1, size, 6), 2, k, torch.tensor([size]) if ragged else None, 0)

    assert {kernel.name for kernel in built} == kernels
    for kernel in built:
        (tmp_path / "cubin").write_bytes(kernel.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "cubin"]
        assert re.search(r"STACK:0 .*LOCAL:0 ", subprocess.check_output(command, text=True))
        # ptxas may fuse a multiply and an add only if they name no rounding mode.
        assert not re.search(r"\b(fma\.\w+|mul|add|sub)(\.ftz)?\.f32", kernel.asm["ptx"])
