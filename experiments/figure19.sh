#!/usr/bin/env bash
# PointNet: learning, occlusion and noise.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
