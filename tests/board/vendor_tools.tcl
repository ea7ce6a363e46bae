# SPDX-License-Identifier: Apache-2.0
# Usage: tclsh vendor_tools.tcl TOOL ARGUMENT...
# Stands in for the vendors' tools. Each command checks the files, ports and names that it is given,
# and one that is not here fails. What a tool makes is a file that lists the facts it was told.
# SLACK in the environment is the routed design's worst slack.
namespace eval stand_in {
    variable samples [file normalize [file dirname [info script]]/reports]
    variable slack [expr {[info exists ::env(SLACK)] ? $::env(SLACK) : 0.1}]
}
set ::FILES {}
set ::FACTS {}

proc need {condition message} {
    if {![uplevel 1 [list expr $condition]]} { error $message }
}
proc slurp {path} {
    set stream [open $path]
    try { read $stream } finally { close $stream }
}
proc make {path {text ""}} {
    set stream [open $path w]
    puts $stream $text[join $::FACTS \n]
    close $stream
}
proc fact {args} { lappend ::FACTS [join $args] }
proc option {words name} {
    set place [lsearch -exact $words $name]
    if {$place >= 0} { return [lindex $words $place+1] }
    need {[regexp -- "(?:^| )$name=(\\S+)" [join $words] -> value]} "$name is missing from: $words"
    return $value
}
proc one_of {value choices} {
    need {$value in $choices} "$value is none of: $choices"
    return $value
}
proc accept {args} {
    foreach name $args { proc $name args [list fact $name] }
}

# ---- Verilog --------------------------------------------------------------------------------------

proc add_source {path} {
    need {[file isfile $path]} "there is no file $path"
    lappend ::FILES $path
}
proc module_text {name} {
    foreach path $::FILES {
        if {[regexp "(?:^|\n)module $name\\M.*" [slurp $path] text]} { return $text }
    }
    error "no file holds the module $name"
}
# A dictionary from each port to its direction and width.
proc ports {module} {
    set ports {}
    foreach {- direction top name} [regexp -all -inline \
            {(input|output|inout) +wire +(?:\[ *(\d+):0\])? *(\w+)} [module_text $module]] {
        dict set ports $name [list $direction [expr {$top eq "" ? 1 : $top + 1}]]
    }
    return $ports
}
# Each of Gatemill's modules must be there, and each package must come before its use.
proc check_sources {} {
    set packages {}
    foreach path $::FILES {
        fact file [file tail $path]
        set text [regsub -all {//[^\n]*} [slurp $path] ""]
        lappend packages {*}[regexp -inline {\mpackage (\w+)} $text]
        foreach {- name} [regexp -all -inline {(gm_\w+)::} $text] { one_of $name $packages }
        foreach {- name} [regexp -all -inline {\n +(gm_(?!error|formal)\w+) (?:#|u_)} $text] {
            module_text $name
        }
    }
}
proc get_ports {pattern} {
    regexp {^(\w+)(?:\[(.+)\])?$} $pattern -> name bit
    set width [lindex [dict get [ports $::TOP] $name] 1]
    need {$bit eq "" ? $width == 1 : $bit eq "*" || $bit < $width} "there is no port $pattern"
    return $pattern
}
proc create_clock {args} { fact clock [option $args -period] [lindex $args end] }

# ---- Vivado and Vitis -----------------------------------------------------------------------------

proc vivado {args} {
    one_of [option $args -mode] batch
    uplevel #0 [list source [option $args -source]]
}
accept update_compile_order generate_target wait_on_run set_false_path open_hw_manager \
    connect_hw_server open_hw_target close_hw_manager
foreach name {current_project current_fileset current_design} { proc $name {} [list return $name] }

proc create_project {name folder args} {
    file mkdir $folder
    set ::PROPERTY(current_project,PART) [option $args -part]
    fact part [option $args -part]
}
proc add_files {args} {
    foreach path [lindex $args end] { add_source $path }
}
proc read_vhdl {standard path} { add_source $path }
proc get_files {name} { lsearch -inline $::FILES */$name }
proc remove_files {path} {
    set ::FILES [lsearch -all -inline -not -exact $::FILES [one_of $path $::FILES]]
}
proc create_ip {args} {
    one_of [option $args -name] xdma
    set ::IP [option $args -module_name]
}
proc get_ips {name} { one_of $name $::IP }
proc get_runs {name} { one_of $name impl_1 }
proc get_cells {name} {
    need {[regexp " $name \\(" [module_text $::TOP]]} "there is no cell $name"
    return $name
}
proc set_property {args} {
    set settings [expr {[lindex $args 0] eq "-dict" ? [lindex $args 1] : [lrange $args 0 1]}]
    need {[llength $args] == 3} "set_property takes one object: $args"
    dict for {name value} $settings {
        set ::PROPERTY([lindex $args end],$name) $value
        fact [lindex $args end] $name $value
        if {$name eq "top"} { module_text [set ::TOP $value] }
    }
}
proc get_property {name object} { return $::PROPERTY($object,$name) }

proc launch_runs {run args} {
    check_sources
    if {[info exists ::IP]} { get_cells u_xdma }
    foreach path [lsearch -all -inline $::FILES *.xdc] { uplevel #0 [list source $path] }
    # The transceivers' pins follow from the core and the clock buffer.
    dict for {name port} [ports $::TOP] {
        if {[regexp {^PCIE_(RX|TX|REFCLK)_} $name]} continue
        for {set bit 0} {$bit < [lindex $port 1]} {incr bit} {
            set pin [expr {[lindex $port 1] > 1 ? "$name\[$bit\]" : $name}]
            get_property PACKAGE_PIN $pin
            get_property IOSTANDARD $pin
        }
    }
    set ::PROPERTY($run,PROGRESS) 100%
}
proc open_run {run} { set ::ROUTED [get_property PROGRESS $run] }
proc get_timing_paths {check} {
    set ::PROPERTY([one_of $check {-setup -hold}],SLACK) $stand_in::slack
    return $check
}
proc write_report {sample args} {
    need {[info exists ::ROUTED]} "no routed design is open"
    make [option $args -file] [slurp $stand_in::samples/$sample]
}
interp alias {} report_utilization {} write_report utilisation.rpt
interp alias {} report_timing_summary {} write_report timing.rpt
interp alias {} report_power {} write_report power.rpt
proc write_bitstream {force path} { make $path }
proc get_hw_devices {quiet pattern} { lsearch -inline xc7a200t_0 $pattern }
proc program_hw_devices {device} {
    puts "programmed [string length [slurp [get_property PROGRAM.FILE $device]]] bytes"
}

namespace eval ipx {
    accept ipx::create_xgui_files ipx::update_checksums ipx::check_integrity
    proc package_project {args} { check_sources; set ::PACKAGED [option $args -root_dir] }
    proc current_core {} { return core }
    proc get_bus_interfaces {name args} {
        need {[llength [dict keys [ports $::TOP] $name*]]} "no port makes the interface $name"
        return $name
    }
    proc associate_bus_interfaces {args} {
        foreach {kind name} [lrange $args 0 end-1] { get_bus_interfaces $name }
        fact associate {*}[lrange $args 0 end-1]
    }
    proc add_bus_parameter {quiet name bus} { lappend ::BUS_PARAMETERS $bus.$name }
    proc get_bus_parameters {name of bus} { one_of $bus.$name $::BUS_PARAMETERS }
    proc get_memory_maps {name args} { get_bus_interfaces $name }
    proc get_address_blocks {name args} { one_of $name reg0 }
    proc add_register {name block} { return $name }
    proc add_register_parameter {name register} { return $register.$name }
    proc save_core {core} { file mkdir $::PACKAGED; make $::PACKAGED/component.xml }
}
proc package_xo {args} {
    slurp [option $args -ip_directory]/component.xml
    need {[get_property sdx_kernel core]} "the core is no kernel"
    fact kernel [one_of [option $args -kernel_name] $::TOP] [option $args -ctrl_protocol]
    make [option $args -xo_path]
}

proc v++ {args} {
    set kernel [slurp [lindex $args end]]
    set config [slurp [option $args --config]]
    need {[regexp -line {^nk=(\w+):(\d+)$} $config -> name units]} "nk is missing"
    need {[string match "*kernel $name *" $kernel]} "there is no kernel $name"
    for {set unit 1} {$unit <= $units} {incr unit} {
        need {[regexp -line "^sp=${name}_$unit\\.(\\w+):HBM\\\[(\\d+)\\\]$" $config -> bus bank]} \
            "unit $unit has no bank"
        need {[string match "*associate -busif $bus *" $kernel] && $bank < 32} "$bus: no HBM\[$bank\]"
        fact bank $bank
    }
    fact platform [option $args --platform]
    set ::ROUTED 1
    uplevel #0 [list source [option [option $args --vivado.prop] run.impl_1.STEPS.ROUTE_DESIGN.TCL.POST]]
    make [option $args --output] $kernel
}
proc xbutil {verb args} { puts "programmed [string length [slurp [option $args --user]]] bytes" }

# It compiles the C, and writes an empty module of the top function's name.
proc vitis_hls {flag script} { uplevel #0 [list source $script] }
accept set_part config_rtl
proc open_project {reset folder} { set ::HLS_FOLDER $folder }
proc open_solution {args} { file mkdir [set ::HLS_FOLDER $::HLS_FOLDER/[lindex $args end]/syn/verilog] }
proc set_top {name} { set ::TOP $name }
proc csynth_design {} {
    exec cc -w -c -o kernel.o {*}$::FILES
    need {[string match "* T $::TOP*" [exec nm kernel.o]]} "there is no function $::TOP"
    make $::HLS_FOLDER/$::TOP.v "module $::TOP;\nendmodule\n"
}

# ---- Platform Designer and Quartus ----------------------------------------------------------------

package provide qsys 16.1
array set ::INTERFACES {
    clock_source {clk_in clk_in_reset clk clk_reset}
    altera_hps {memory h2f_reset h2f_lw_axi_clock h2f_lw_axi_master f2h_sdram0_clock f2h_sdram0_data
                f2h_irq0}
}
accept create_system set_module_property add_fileset project_new derive_pll_clocks \
    derive_clock_uncertainty

proc qsys-script {args} {
    set ::SEARCH [lindex [split [option $args --search-path] ,] 0]
    uplevel #0 [list source [option $args --script]]
}
proc set_project_property {name value} { fact $name $value }
proc add_instance {name kind} {
    if {![info exists ::INTERFACES($kind)]} {
        set here [pwd]
        cd $::SEARCH
        set ::COMPONENT $kind
        uplevel #0 [list source ${kind}_hw.tcl]
        check_sources
        need {[lsort $::DESCRIBED] eq [lsort [dict keys [ports $::TOP]]]} "ports are left out"
        unset ::COMPONENT
        cd $here
    }
    foreach interface $::INTERFACES($kind) { set ::LOOSE($name.$interface) 1 }
}
proc set_fileset_property {set name value} { set ::TOP $value }
proc add_fileset_file {name language kind path args} {
    need {($language eq "SYSTEM_VERILOG") == [string match *.sv $path]} "$path is not $language"
    add_source $path
}
proc add_interface {name args} {
    if {[info exists ::COMPONENT]} { lappend ::INTERFACES($::COMPONENT) $name }
}
proc add_interface_port {interface port role direction width} {
    one_of $interface $::INTERFACES($::COMPONENT)
    one_of [list [string tolower $direction] $width] [list [dict get [ports $::TOP] $port]]
    need {[string match *$role* $port] || $port eq "rst"} "$port is no $role"
    lappend ::DESCRIBED $port
}
proc set_interface_property {interface name value} {
    if {$name eq "EXPORT_OF"} { add_connection $value $interface }
    if {[string match associated* $name]} { one_of $value $::INTERFACES($::COMPONENT) }
}
proc set_instance_parameter_value {instance name value} { fact $instance $name $value }
proc add_connection {args} {
    foreach end [lsearch -all -inline $args *.*] { set ::LOOSE([one_of $end [array names ::LOOSE]]) 0 }
    lappend ::CONNECTIONS [join $args /]
}
proc set_connection_parameter_value {connection name value} {
    fact [one_of $connection $::CONNECTIONS] $name $value
}
proc save_system {path} {
    foreach {end is_loose} [array get ::LOOSE] { need {!$is_loose} "$end is not connected" }
    make $path
}
proc qsys-generate {path args} {
    set system [file rootname $path]
    file mkdir $system/synthesis/submodules
    make $system/synthesis/$system.qip [slurp $path]
    make $system/synthesis/submodules/hps_sdram_p0_pin_assignments.tcl
}

proc set_global_assignment {flag name value} {
    if {[string match *_FILE $name]} { add_source $value }
    if {$name eq "TOP_LEVEL_ENTITY"} { set ::TOP $value }
    fact $name $value
}
proc set_location_assignment {pin to port} { fact $pin [get_ports $port] }
proc set_instance_assignment {args} { get_ports [option $args -to] }
proc project_close {} {
    foreach path [lsearch -all -inline $::FILES *.sdc] { uplevel #0 [list source $path] }
    make gatemill.qsf [slurp [lsearch -inline $::FILES *.qip]]
}
proc quartus_map {project} { make $project.map [slurp $project.qsf] }
proc quartus_sta {flag script project} {
    slurp $script
    make $project.pins [slurp $project.map]
}
proc quartus_sh {args} {
    if {"-t" in $args} { return [uplevel #0 [list source [option $args -t]]] }
    set project [lindex $args end]
    make $project.sof [slurp $project.pins]
    make $project.fit.summary [slurp $stand_in::samples/gatemill.fit.summary]
    if {$stand_in::slack < 0} { fact {Critical Warning (332148): Timing requirements not met} }
    make $project.sta.rpt [slurp $stand_in::samples/gatemill.sta.rpt]
}
proc quartus_pow {project} {
    slurp $project.sof
    make $project.pow.summary [slurp $stand_in::samples/gatemill.pow.summary]
}
proc quartus_cpf {args} { make [lindex $args end] [slurp [lindex $args end-1]] }

{*}$argv
