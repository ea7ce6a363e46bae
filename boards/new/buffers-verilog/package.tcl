# Packages rtl/ as the Vitis kernel @NAME@.xo, in the folder where Vivado runs.
set root [file normalize [file dirname [info script]]]
create_project package project -part xcu55c-fsvh2892-2L-e
add_files -norecurse [lsort [glob -directory $root/rtl *.v *.sv]]
set_property top @NAME@ [current_fileset]
ipx::package_project -root_dir ip -vendor user -library kernel -taxonomy /KernelIP \
    -import_files -set_current true
set core [ipx::current_core]

# Each port that kernel.xml names is a bus on the kernel's clock.
set stream [open $root/kernel.xml]
foreach {- bus} [regexp -all -inline {<port name="(\w+)"} [read $stream]] {
    ipx::associate_bus_interfaces -busif $bus -clock ap_clk $core
}
close $stream

foreach {name value} {
    sdx_kernel true  sdx_kernel_type rtl  supported_families {}  auto_family_support_level level_2
} {
    set_property $name $value $core
}
ipx::update_checksums $core
ipx::save_core $core
package_xo -force -xo_path @NAME@.xo -kernel_name @NAME@ -ctrl_protocol ap_ctrl_hs \
    -kernel_xml $root/kernel.xml -ip_directory ip
