#!/usr/bin/env bash
# The fusion nets under noise and occlusion.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
