#!/usr/bin/env bash
# Near copies between the splits, and accuracy without them.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
