"""llama.cpp on a model's base decoder, through its own benchmark."""

import json
import subprocess
import sys

import torch

TYPES = ("q8_0", "bf16")


def convert(checkout, decoder, folder):
    """The decoder's GGUF file in each type."""
    files = {kind: folder / f"{kind}.gguf" for kind in TYPES}
    for kind, path in files.items():
        command = [sys.executable, checkout / "convert_hf_to_gguf.py", decoder, "--outfile", path]
        subprocess.run([*command, "--outtype", kind], check=True, capture_output=True)
    return files


def tokens_a_second(checkout, file, clients, prompt, reply):
    """New tokens over the time for `clients` prompts and replies of these lengths, together."""
    threads = torch.get_num_threads()
    options = {"-m": file, "-t": threads, "-tb": threads, "-c": clients * (prompt + reply + 256)}
    options |= {"-npp": prompt, "-ntg": reply, "-npl": clients, "--output-format": "jsonl"}
    command = [checkout / "build/bin/llama-batched-bench"]
    command += [str(word) for pair in options.items() for word in pair]
    out = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    times = json.loads(next(line for line in out.splitlines() if line.startswith("{")))
    return {
        "tokens/s": clients * reply / times["t"],
        "decoding tokens/s": times["speed_tg"],
        "first token s": times["t_pp"],
    }
