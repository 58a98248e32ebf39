# shellcheck shell=bash
# Sourced by each script here, which is named after its experiment.
set -euo pipefail

run_experiment() {
    local name voxproof
    name=$(basename -- "$0" .sh)
    if [[ $# -eq 0 || $1 == -* ]]; then
        echo "usage: $0 DATA [--out DIR] [--schedule paper|cpu-full|cpu|tiny] [--iterations N] [--engine caffe|torch]" \
            "[--precision auto|float32|mixed] [--cluster ADDRESS] [--units UNIT] [--scans DIR]" \
            "[--cad DIR] [--other DIR] [--extra DIR]" >&2
        [[ ${1-} == -h || ${1-} == --help ]] && exit 0
        exit 2
    fi
    voxproof=$(dirname -- "${BASH_SOURCE[0]}")/../.venv/bin/voxproof
    if [[ ! -x $voxproof ]] && ! voxproof=$(command -v voxproof); then
        echo "voxproof is not installed: run 'make setup' first" >&2
        exit 1
    fi
    exec "$voxproof" experiment "$name" --data "$@"
}
