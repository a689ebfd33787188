#!/usr/bin/env bash
# Prove and time the kernels and the model on a CUDA GPU, with no network. This script has not run on a GPU.
#
#   [PYTHON=python] [OUT=bench/results] bench/gpu_kernels.sh [tests] [sanitizer] [speed] [encoders] [model]
#
# Python needs torch, triton, numba, pytest and pytest-benchmark, and for the model's steps
# shapechat's other dependencies. shapechat itself need not be installed. Wheels in the folder
# $WHEELS, such as those of missing packages and of peers, are unpacked for this run alone.
# Absent peers are skipped. Every step runs even if an earlier one fails.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
python=${PYTHON:-python}
out=${OUT:-bench/results}
mkdir -p "$out"

package=$(mktemp -d)
trap 'rm -r "$package"' EXIT
ln -s "$PWD" "$package/shapechat"
for wheel in ${WHEELS:+"$WHEELS"/*.whl}; do
  "$python" -m zipfile -e "$wheel" "$package"
done
export PYTHONPATH=$package${PYTHONPATH:+:$PYTHONPATH}

if ! "$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
  echo "PyTorch finds no CUDA GPU." >&2
  exit 1
fi

tests() {
  "$python" -m pytest -q tests/kernels tests/gpu tests/engines -k "cuda or second_gpu"
}

sanitizer() {
  local tool result=0
  for tool in memcheck racecheck; do
    # Without the caching allocator, memcheck sees each tensor's own bounds.
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$tool" --error-exitcode 1 \
      "$python" -m pytest -q tests/kernels/test_contract.py -k "cuda and not taking_every" ||
      result=1
  done
  return "$result"
}

speed() {
  "$python" -m bench.run_kernels --out "$out/kernels-cuda"
}

encoders() {
  "$python" -m bench.run_kernels --of encoders --out "$out/encoders-cuda"
}

model() {
  "$python" -m bench.full_size --out "$out/full-size-cuda.json"
}

[ $# -gt 0 ] || set -- tests sanitizer speed encoders model
status=0
for step; do
  case $step in
    tests | sanitizer | speed | encoders | model)
      "$step" 2>&1 | tee "$out/kernels-cuda-$step.log" || status=1 ;;
    *) echo "Unknown step: $step" >&2 && status=1 ;;
  esac
done
exit "$status"
