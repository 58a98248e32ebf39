#!/usr/bin/env bash
# Why our nets score above the authors'.
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname -- "$0")/common.sh"
run_experiment "$@"
