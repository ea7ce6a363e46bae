# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2034,SC2154 # scripts/setup owns the list
debian[rigs]+=" berkeley-abc" # the prover of tests/rtl/formal.py
