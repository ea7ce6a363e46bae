# The packages' names sort first. Only a kernel of your own has the other kinds of file.
add_files -norecurse [lsort [glob $gm_root/rtl/*.sv $gm_root/rtl/*.v]]
foreach gm_path [lsort [glob -nocomplain -directory $gm_root/rtl -types f *]] {
    switch -glob -- $gm_path {
        *.vhd - *.vhdl { read_vhdl -vhdl2008 $gm_path }
        *_ip.tcl { source $gm_path }
        *.vh - *.svh - *.h - *.hex - *.mem - *.dat { add_files -norecurse [list $gm_path] }
    }
}
