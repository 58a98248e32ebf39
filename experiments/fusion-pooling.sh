#!/usr/bin/env bash
# Softmax sum, max pooling and NetVLAD.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
