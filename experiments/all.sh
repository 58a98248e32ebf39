#!/usr/bin/env bash
# Every experiment of the noise and occlusion paper.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
