# SPDX-License-Identifier: Apache-2.0
# Synthesises hls/ to Verilog. The top's file includes the others.
open_project -reset hls-build
set_top gm_hls_kernel
add_files [glob hls/gm_hls_kernel.c*]
open_solution -reset -flow_target vivado solution
set_part @PART@
create_clock -period @CLOCK_MHZ@MHz
# So that closing the device resets the static variables too.
config_rtl -reset state
csynth_design
exit
