#!/usr/bin/env bash
# Where and how normals and heights are fused.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
