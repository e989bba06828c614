# Uses the commands of version 1. It runs in a copy of this folder.
set -eu
has() { python -c "import json, sys; d = json.load(sys.stdin); $1"; }

modelc compile model.onnx -o new.mcb --target portable --dim n=1..4 --state total=next_total --tuning model.tuning
python -c "import numpy; numpy.save('x.npy', numpy.load('case.npz')['x'])"
modelc-run run plain.mcb --input x=x.npy --output-dir out
test -s out/y.npy
modelc inspect rich.mcb --json | has "d['inputs'][0]['shape'], d['programs'][1]['dispatches'][0]['nodes']"
modelc bench rich.mcb --dim n=2 --runs 2 --warmup 0 --profile --trace trace.json --json > times.json
has "d['latency_ms']['p50'], d['dispatches'][0]['ms']" < times.json
modelc inspect rich.mcb --html page.html --profile times.json
modelc verify model.onnx --input x=x.npy --tolerance 1e-3 --json | has "assert d['passed'] and not d['first_fault']"
modelc devices --json | has "d['devices'][0]['name']"
modelc devices --profile | has "d['family']"
