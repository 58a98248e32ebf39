#!/usr/bin/env bash
# Binary grids: learning, occlusion and noise.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
