# SPDX-License-Identifier: Apache-2.0
# The Avalon shell's simulator module.
if(NOT GATEMILL_SIM)
  return()
endif()

file(GLOB avalon_packages rtl/shell/gm_dma_pkg.sv rtl/shell/gm_avalon_pkg.sv)
file(GLOB avalon_rtl CONFIGURE_DEPENDS rtl/common/*.sv rtl/shell/gm_dma*.sv rtl/shell/gm_avalon_*.sv)
list(REMOVE_ITEM avalon_rtl ${avalon_packages})
add_simulator(avalon-shell TOP gm_avalon_shell PREFIX Vshell
  GLUE ${PROJECT_SOURCE_DIR}/sim/avalon_shell.cpp RTL ${avalon_packages} ${avalon_rtl})

if(GATEMILL_TESTS)
  # The FPGA of tests/rigs/test_soc_guest.py.
  add_executable(soc_fabric tests/rigs/soc/fabric.c)
  target_link_libraries(soc_fabric PRIVATE gatemill_core)
endif()
