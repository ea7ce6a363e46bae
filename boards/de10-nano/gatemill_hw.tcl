# SPDX-License-Identifier: Apache-2.0
# Describes rtl/gatemill.v to Platform Designer.
package require -exact qsys 16.1

set_module_property NAME gatemill
set_module_property VERSION 1.0
set_module_property DISPLAY_NAME Gatemill

# The packages' names sort first.
add_fileset synthesis QUARTUS_SYNTH "" ""
set_fileset_property synthesis TOP_LEVEL gatemill
foreach path [lsort [glob rtl/*.sv]] {
    add_fileset_file [file tail $path] SYSTEM_VERILOG PATH $path
}
# Only a kernel of your own has these.
foreach {kind patterns} {VERILOG *.v VHDL {*.vhd *.vhdl} VERILOG_INCLUDE {*.vh *.svh *.h} OTHER {*.hex *.mem}} {
    foreach name [lsort [eval glob -nocomplain -tails -directory rtl $patterns]] {
        if {![string match gatemill* $name]} {
            add_fileset_file $name $kind PATH rtl/$name
        }
    }
}
add_fileset_file gatemill.v VERILOG PATH rtl/gatemill.v TOP_LEVEL_FILE

add_interface clock clock end
add_interface_port clock clk clk Input 1

add_interface reset reset end
set_interface_property reset associatedClock clock
set_interface_property reset synchronousEdges BOTH
add_interface_port reset rst reset Input 1

add_interface control avalon end
set_interface_property control associatedClock clock
set_interface_property control associatedReset reset
set_interface_property control addressUnits WORDS
set_interface_property control readLatency 1
set_interface_property control readWaitTime 0
set_interface_property control writeWaitTime 0
add_interface_port control avs_address address Input 10
add_interface_port control avs_read read Input 1
add_interface_port control avs_readdata readdata Output 32
add_interface_port control avs_write write Input 1
add_interface_port control avs_writedata writedata Input 32

add_interface memory avalon start
set_interface_property memory associatedClock clock
set_interface_property memory associatedReset reset
set_interface_property memory addressUnits SYMBOLS
set_interface_property memory burstcountUnits WORDS
set_interface_property memory constantBurstBehavior true
add_interface_port memory avm_address address Output 32
add_interface_port memory avm_burstcount burstcount Output 8
add_interface_port memory avm_byteenable byteenable Output 16
add_interface_port memory avm_read read Output 1
add_interface_port memory avm_readdata readdata Input 128
add_interface_port memory avm_readdatavalid readdatavalid Input 1
add_interface_port memory avm_write write Output 1
add_interface_port memory avm_writedata writedata Output 128
add_interface_port memory avm_waitrequest waitrequest Input 1

add_interface irq interrupt end
set_interface_property irq associatedClock clock
set_interface_property irq associatedReset reset
set_interface_property irq associatedAddressablePoint control
add_interface_port irq irq_o irq Output 1
