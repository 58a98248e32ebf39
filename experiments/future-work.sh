#!/usr/bin/env bash
# Area occupancy, oriented grids, augmentation and run times.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
