@parts/sources.tcl@
set_property top gatemill_top [current_fileset]

launch_runs impl_1 -jobs 4
wait_on_run impl_1
if {[get_property PROGRESS [get_runs impl_1]] ne "100%"} {
    error "Vivado could not route the design; see runme.log in the runs under gatemill-build/"
}
open_run impl_1
source $gm_root/reports.tcl

# A bitstream that misses timing gives wrong answers, so none is written.
foreach gm_check {-setup -hold} {
    if {[get_property SLACK [get_timing_paths $gm_check]] < 0} {
        error "the design misses timing; see reports/timing.rpt"
    }
}
write_bitstream -force $gm_root/gatemill.bit
