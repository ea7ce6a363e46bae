# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2154 # scripts/setup declares the array
debian[test]+=" ghdl tcl verilator"
# The peer of bench/hdl.py, which asks for this group itself.
debian[alkaid]="python3 python3-venv"
