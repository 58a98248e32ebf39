#!/usr/bin/env bash
# Size pruning, with three descriptors and MVCNN.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
