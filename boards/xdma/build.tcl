# SPDX-License-Identifier: Apache-2.0
# Builds gatemill.bit, with AMD's DMA/Bridge Subsystem for PCI Express.
set gm_root [file normalize [file dirname [info script]]]
create_project gatemill $gm_root/gatemill-build -part @PART@

create_ip -vendor xilinx.com -library ip -name xdma -module_name xdma_0
set_property -dict {
    CONFIG.pl_link_cap_max_link_width X4
    CONFIG.pl_link_cap_max_link_speed 5.0_GT/s
    CONFIG.axi_data_width 128_bit
    CONFIG.axisten_freq 125
    CONFIG.xdma_axi_intf_mm AXI_Stream
    CONFIG.xdma_rnum_chnl 1
    CONFIG.xdma_wnum_chnl 1
    CONFIG.axilite_master_en true
    CONFIG.cfg_mgmt_if false
} [get_ips xdma_0]
generate_target all [get_ips xdma_0]
add_files -fileset constrs_1 $gm_root/ac701.xdc

@parts/implement.tcl@
