# SPDX-License-Identifier: Apache-2.0
# The PCIe core places its own lanes.
create_clock -name pcie_refclk -period 10 [get_ports PCIE_REFCLK_P]
set_property LOC IBUFDS_GTE2_X0Y2 [get_cells u_refclk]

set_property -dict {PACKAGE_PIN M20 IOSTANDARD LVCMOS33 PULLUP true} [get_ports PCIE_PERST_B_LS]
set_false_path -from [get_ports PCIE_PERST_B_LS]

set_property -dict {PACKAGE_PIN M26 IOSTANDARD LVCMOS33} [get_ports {GPIO_LED[0]}]
set_property -dict {PACKAGE_PIN T24 IOSTANDARD LVCMOS33} [get_ports {GPIO_LED[1]}]
set_property -dict {PACKAGE_PIN T25 IOSTANDARD LVCMOS33} [get_ports {GPIO_LED[2]}]
set_property -dict {PACKAGE_PIN R26 IOSTANDARD LVCMOS33} [get_ports {GPIO_LED[3]}]
set_false_path -to [get_ports {GPIO_LED[*]}]

set_property CFGBVS VCCO [current_design]
set_property CONFIG_VOLTAGE 3.3 [current_design]
set_property BITSTREAM.GENERAL.COMPRESS true [current_design]
