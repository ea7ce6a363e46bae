# SPDX-License-Identifier: Apache-2.0
# Writes the Quartus project, in gatemill-build/. The system's .qip file brings in the rest of rtl/.
project_new gatemill -overwrite
set_global_assignment -name FAMILY {Cyclone V}
set_global_assignment -name DEVICE @PART@
set_global_assignment -name TOP_LEVEL_ENTITY gatemill_top
set_global_assignment -name VERILOG_FILE ../rtl/gatemill_top.v
set_global_assignment -name QIP_FILE gatemill_system/synthesis/gatemill_system.qip
set_global_assignment -name SDC_FILE ../de10-nano.sdc
set_global_assignment -name VHDL_INPUT_VERSION VHDL_2008
set_global_assignment -name OPTIMIZATION_MODE {HIGH PERFORMANCE EFFORT}

set_location_assignment PIN_V11 -to clk_50
set_instance_assignment -name IO_STANDARD {3.3-V LVTTL} -to clk_50
project_close
