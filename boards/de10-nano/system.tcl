# SPDX-License-Identifier: Apache-2.0
# Writes gatemill_system.qsys: the processor, with Gatemill on its lightweight bridge, its first
# FPGA-to-SDRAM port and its first interrupt. U-Boot sets up the processor's other pins.
package require -exact qsys 16.1

create_system gatemill_system
set_project_property DEVICE_FAMILY {Cyclone V}
set_project_property DEVICE @PART@

add_instance clock clock_source
set_instance_parameter_value clock clockFrequency @CLOCK_KHZ@000
set_instance_parameter_value clock resetSynchronousEdges NONE
add_interface clk clock sink
set_interface_property clk EXPORT_OF clock.clk_in
add_interface reset reset sink
set_interface_property reset EXPORT_OF clock.clk_in_reset

add_instance hps altera_hps
foreach {name value} {
    MPU_EVENTS_Enable   false
    F2S_Width           0
    S2F_Width           0
    LWH2F_Enable        true
    F2SINTERRUPT_Enable true
    F2SDRAM_Type        {{Avalon-MM Bidirectional}}
    F2SDRAM_Width       128
} {
    set_instance_parameter_value hps $name $value
}

# The board's 1 GB of DDR3.
foreach {name value} {
    HPS_PROTOCOL DDR3       MEM_CLK_FREQ 400.0      MEM_CLK_FREQ_MAX 800.0  REF_CLK_FREQ 25.0
    MEM_DQ_WIDTH 32         MEM_ROW_ADDR_WIDTH 15   MEM_COL_ADDR_WIDTH 10   MEM_BANKADDR_WIDTH 3
    MEM_TCL 7               MEM_WTCL 7              MEM_DRV_STR RZQ/6       MEM_RTT_NOM RZQ/6
    TIMING_TIS 175          TIMING_TIH 250          TIMING_TDS 50           TIMING_TDH 125
    TIMING_TDQSQ 120        TIMING_TQH 0.38         TIMING_TDQSCK 400       TIMING_TDQSS 0.25
    MEM_TINIT_US 500        MEM_TMRD_CK 4           MEM_TRAS_NS 35.0        MEM_TRCD_NS 13.75
    MEM_TRP_NS 13.75        MEM_TREFI_US 7.8        MEM_TRFC_NS 300.0       MEM_TWR_NS 15.0
    MEM_TWTR 4              MEM_TFAW_NS 37.5        MEM_TRRD_NS 7.5         MEM_TRTP_NS 7.5
} {
    set_instance_parameter_value hps $name $value
}
add_interface memory conduit end
set_interface_property memory EXPORT_OF hps.memory

add_instance unit gatemill
add_connection clock.clk unit.clock
add_connection clock.clk hps.h2f_lw_axi_clock
add_connection clock.clk hps.f2h_sdram0_clock
add_connection clock.clk_reset unit.reset
add_connection hps.h2f_reset unit.reset

# gatemill.dtso has the same address and interrupt, as the processor sees them.
add_connection hps.h2f_lw_axi_master unit.control
set_connection_parameter_value hps.h2f_lw_axi_master/unit.control baseAddress 0x0
add_connection hps.f2h_irq0 unit.irq
set_connection_parameter_value hps.f2h_irq0/unit.irq irqNumber 0
add_connection unit.memory hps.f2h_sdram0_data
set_connection_parameter_value unit.memory/hps.f2h_sdram0_data baseAddress 0x0

save_system gatemill_system.qsys
