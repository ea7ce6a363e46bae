# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2154 # scripts/setup declares the lists
debian[test]+=" device-tree-compiler tcl u-boot-tools verilator"
debian[rigs]+=" ghdl"
