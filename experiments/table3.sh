#!/usr/bin/env bash
# The best net against PointNet, under corruption.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
