#!/usr/bin/env bash
# Usage: tests/cli/kill_and_resume.sh BIN_FOLDER [KILLS]
# Kills a two-rank run at random moments and resumes it each time. Its weights, its best weights and
# its log must equal those of an unbroken run. KILLS is 50 in the full tests, and otherwise 5.
set -euo pipefail
bin=$(realpath "$1")
kills=${2:-$([[ -v ENCODING_FULL_TESTS ]] && echo 50 || echo 5)}
scratch=$(mktemp -d)
pid=
trap '[[ -z $pid ]] || kill -KILL "$pid" 2>/dev/null; rm -rf "$scratch"' EXIT
cd "$scratch"
RANDOM=1

"$bin/../examples/make_shapes" data 12 3 40
train=("$bin/encoding-segment" train --data-root data --model fcn --backbone resnet18
  --output-stride 16 --base-size 40 --crop-size 32 --ranks 2 --threads 1 --epochs 10000)

milliseconds() { date +%s%3N; }
last_step() { sed -n 's/^{"step":\([0-9]*\),.*}$/\1/p' broken/log.jsonl | tail -1; }
fail() { cat said >&2 && echo "$1" >&2 && exit 1; }

# Moments are drawn from the time that a start, an epoch, its checkpoints and its validation take.
start=$(milliseconds)
"${train[@]}" --checkpoint-steps 2 --max-steps 3 --out probe 2>said || fail "the probe failed"
span=$(($(milliseconds) - start))

resume=()
resumed=0
for ((i = 0; i < kills; ++i)); do
  "${train[@]}" --checkpoint-steps 2 --out broken "${resume[@]}" 2>said &
  pid=$!
  wait_for=$((span * (RANDOM % 1000) / 1000))
  sleep "$((wait_for / 1000)).$(printf %03d $((wait_for % 1000)))"
  # However the machine's load changes, the second half of the kills meets resumed runs.
  while ((i >= kills / 2)) && [[ ! -e broken/checkpoint.safetensors ]] && kill -0 "$pid"; do
    sleep 0.05
  done
  kill -KILL "$pid" || true
  code=0
  wait "$pid" 2>/dev/null || code=$?
  pid=
  ((code == 137)) || fail "before kill $i, the run ended by itself with exit $code"
  ((${#resume[@]} == 0)) || ((++resumed))
  [[ ! -e broken/checkpoint.safetensors ]] || resume=(--resume broken/checkpoint.safetensors)
done

steps=$(($(last_step) + 2))
"${train[@]}" --max-steps "$steps" --out broken "${resume[@]}" 2>said || fail "the last part failed"
"${train[@]}" --max-steps "$steps" --out whole 2>said || fail "the unbroken run failed"
for run in broken whole; do
  for file in checkpoint model_best; do
    "$bin/encoding-segment" export --weights $run/$file.safetensors --out $run-$file.safetensors
  done
  sed 's/,"seconds".*//' $run/log.jsonl >$run.log
done 2>said
diff broken.log whole.log
cmp {broken,whole}-checkpoint.safetensors
cmp {broken,whole}-model_best.safetensors
echo "After $kills kills ($resumed of resumed runs) and $steps steps, weights and log are the same."
