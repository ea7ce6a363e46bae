# SPDX-License-Identifier: Apache-2.0
# Packages rtl/ as the Vitis kernel gatemill-build/gatemill.xo.
set gm_root [file normalize [file dirname [info script]]]
create_project package $gm_root/gatemill-build/package -part @PART@
@parts/sources.tcl@
set_property top gatemill [current_fileset]
update_compile_order -fileset sources_1
ipx::package_project -root_dir $gm_root/gatemill-build/ip -vendor gatemill -library kernel \
    -taxonomy /KernelIP -import_files -set_current true
set core [ipx::current_core]

ipx::associate_bus_interfaces -busif s_axi_control -clock ap_clk $core
ipx::associate_bus_interfaces -busif m_axi_gmem -clock ap_clk $core
ipx::associate_bus_interfaces -clock ap_clk -reset ap_rst_n $core

# The interconnect is sized by what the master declares, and the clock may be any that Vitis picks.
foreach {bus name value} {
    m_axi_gmem DATA_WIDTH            512
    m_axi_gmem MAX_BURST_LENGTH      16
    m_axi_gmem NUM_READ_OUTSTANDING  64
    m_axi_gmem NUM_WRITE_OUTSTANDING 16
    m_axi_gmem SUPPORTS_NARROW_BURST 0
    ap_clk     FREQ_TOLERANCE_HZ     -1
} {
    set interface [ipx::get_bus_interfaces $bus -of_objects $core]
    ipx::add_bus_parameter -quiet $name $interface
    set_property value $value [ipx::get_bus_parameters $name -of_objects $interface]
}

# Vitis knows the first four by name, and takes the others as the arguments, in order.
set map [ipx::get_memory_maps s_axi_control -of_objects $core]
set block [ipx::get_address_blocks reg0 -of_objects $map]
foreach {name offset bits} {
    CTRL       0x00 32
    GIER       0x04 32
    IP_IER     0x08 32
    IP_ISR     0x0c 32
    job        0x10 64
    list_bytes 0x1c 32
    watchdog   0x24 32
    reset      0x2c 32
} {
    set register($name) [ipx::add_register $name $block]
    set_property address_offset $offset $register($name)
    set_property size $bits $register($name)
}
set_property value m_axi_gmem [ipx::add_register_parameter ASSOCIATED_BUSIF $register(job)]

set_property sdx_kernel true $core
set_property sdx_kernel_type rtl $core
set_property supported_families { } $core
set_property auto_family_support_level level_2 $core
ipx::create_xgui_files $core
ipx::update_checksums $core
ipx::check_integrity -kernel $core
ipx::save_core $core
package_xo -force -xo_path $gm_root/gatemill-build/gatemill.xo -kernel_name gatemill \
    -ctrl_protocol ap_ctrl_chain -ip_directory $gm_root/gatemill-build/ip
