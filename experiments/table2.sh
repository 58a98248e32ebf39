#!/usr/bin/env bash
# Clean accuracy of all nine nets.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
