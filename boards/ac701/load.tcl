# SPDX-License-Identifier: Apache-2.0
# Loads gatemill.bit over the AC701's JTAG cable. It stays until the board loses power.
open_hw_manager
connect_hw_server
open_hw_target
set fpga [lindex [get_hw_devices -quiet xc7a200t*] 0]
if {$fpga eq ""} {
    error "there is no XC7A200T on the JTAG cable"
}
set_property PROGRAM.FILE [file normalize [file dirname [info script]]/gatemill.bit] $fpga
program_hw_devices $fpga
close_hw_manager
