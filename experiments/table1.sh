#!/usr/bin/env bash
# The confusion matrix of the best net.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
