#!/usr/bin/env bash
# VoxNet and PointNet beside the paper's net.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
