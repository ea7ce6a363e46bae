# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/setup declares the table
debian[rigs]+=" libxrt-dev"
debian[lint]+=" libxrt-dev"
