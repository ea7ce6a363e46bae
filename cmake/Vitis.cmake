# SPDX-License-Identifier: Apache-2.0
# The Vitis shell's simulator module.
if(NOT GATEMILL_SIM)
  return()
endif()

file(GLOB vitis_packages rtl/shell/gm_dma_pkg.sv rtl/shell/gm_vitis_pkg.sv)
file(GLOB vitis_rtl CONFIGURE_DEPENDS rtl/common/*.sv rtl/shell/gm_dma*.sv rtl/shell/gm_vitis_*.sv)
list(REMOVE_ITEM vitis_rtl ${vitis_packages})
add_simulator(vitis-shell TOP gm_vitis_shell PREFIX Vshell
  GLUE ${PROJECT_SOURCE_DIR}/sim/vitis_shell.cpp RTL ${vitis_packages} ${vitis_rtl})
