#!/usr/bin/env bash
# Every experiment of the modal fusion paper.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
