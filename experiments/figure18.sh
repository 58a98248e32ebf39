#!/usr/bin/env bash
# Learning curves of the 3D net.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
