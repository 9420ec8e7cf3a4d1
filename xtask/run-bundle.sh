#!/usr/bin/env bash
# Runs oxel's checks on this machine's GPU, and fails if there is no real one.
#
#   ./run [tests] [python] [demos] [bench] [rivals] [sweep] [memcheck] [racecheck] [synccheck]
#
# The default is tests, demos and bench. `python`, `rivals` and `sweep` need the packages that they
# import, and the last three need NVIDIA's compute-sanitizer.
set -euo pipefail
cd "$(dirname "$0")"
export OXEL_TEST_GPU=real PYTHONPATH=$PWD/python PATH=$PWD:$PATH
./oxel-tests --list >/dev/null

[ $# -gt 0 ] || set -- tests demos bench
for step in "$@"; do
  case $step in
    tests) (cd tests && ../oxel-tests) ;;
    python) python3 -m pytest --quiet python/tests ;;
    demos) ./oxel-demos demos --device cuda:0 --out demos ;;
    bench) ./oxel-bench --device cuda:0 ;;
    rivals) python3 bench/rivals ;;
    sweep) for place in device host command; do python3 bench/rivals --sweep $place; done ;;
    memcheck | racecheck | synccheck)
      # The command's tests start their own program under another name, which the sanitizer undoes.
      (cd tests && compute-sanitizer --tool "$step" --error-exitcode 1 \
        ../oxel-tests --test-threads 1 --skip command:: ::gpu)
      ;;
    *) echo "unknown step: $step" >&2 && exit 2 ;;
  esac
done
