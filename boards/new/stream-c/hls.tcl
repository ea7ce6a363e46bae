# Synthesises @NAME@ with a stream on each side. Run it in this folder:
#   vitis_hls -f hls.tcl            or, from Vitis 2025:  vitis-run --mode hls --tcl hls.tcl
open_project -reset hls-build
set_top @NAME@
add_files [glob -nocomplain hls/*.c hls/*.cpp]
open_solution -reset -flow_target vivado solution
# The AC701, at its 125 MHz.
set_part xc7a200tfbg676-2
create_clock -period 8
config_rtl -reset state
set_directive_interface -mode axis @NAME@ in
set_directive_interface -mode axis @NAME@ out
set_directive_interface -mode ap_ctrl_none @NAME@ return
set_directive_pipeline -style flp @NAME@
csynth_design
exit
