# Uses what version 2 added to the commands. It runs in a copy of this folder.
set -eu

modelc compile model.onnx -o new.mcb --target desktop --memory-limit 64K --dim n=1..4 --state total=next_total
modelc-run bench rich.mcb --dim n=2 --runs 1 --warmup 0
