# SPDX-License-Identifier: Apache-2.0
# Builds gatemill.bit. The demo bundle's own script sets up the core, the PCIe block and the
# constraints; Gatemill's top level then takes the demo's place. That script shares these variables,
# hence their prefix.
set gm_root [file normalize [file dirname [info script]]]
if {![file exists $gm_root/xillybus/verilog/xillydemo-vivado.tcl]} {
    error "the Xillybus core is missing; README.md says how to add it"
}

# The script writes beside itself, so it gets a copy.
file copy $gm_root/xillybus $gm_root/gatemill-build/xillybus
source $gm_root/gatemill-build/xillybus/verilog/xillydemo-vivado.tcl
if {![string match xc7a200t* [get_property PART [current_project]]]} {
    error "the Xillybus demo bundle is for another FPGA; use the AC701's"
}
remove_files [get_files xillydemo.v]

@parts/implement.tcl@
