#!/usr/bin/env bash
# A volumetric net on ModelNet-C's corruptions.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
