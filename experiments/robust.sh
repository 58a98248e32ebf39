#!/usr/bin/env bash
# The shipped model for aligned objects.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
