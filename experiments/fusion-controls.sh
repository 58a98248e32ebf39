#!/usr/bin/env bash
# How much of the height gain is the size.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
