#!/usr/bin/env bash
# Grids, corruptions and the most confused classes.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
