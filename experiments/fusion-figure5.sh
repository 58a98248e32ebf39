#!/usr/bin/env bash
# Both fusion nets beside VoxNet and MVCNN, on CAD models and scans.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
