#!/usr/bin/env bash
# The real-scan benchmark. DATA is labelled scans; --cad and --other add rows.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
