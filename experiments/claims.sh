#!/usr/bin/env bash
# Whether each of the paper's claims holds.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
