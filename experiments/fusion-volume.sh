#!/usr/bin/env bash
# The volumetric net, with and without size.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
