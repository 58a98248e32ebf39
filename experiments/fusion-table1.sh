#!/usr/bin/env bash
# Each class's accuracy on scans.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
