# SPDX-License-Identifier: Apache-2.0
# The Vitis shell's simulator module, and the XRT rig.

# What tests/rigs/test_xrt.py puts behind Debian's XRT.
if(GATEMILL_TESTS AND NOT CMAKE_CROSSCOMPILING)
  find_path(XRT_INCLUDE_DIR ert.h PATH_SUFFIXES xrt)
  find_library(XRT_NOOP_LIBRARY libxrt_noop.so.2)
endif()
if(XRT_INCLUDE_DIR AND XRT_NOOP_LIBRARY)
  add_library(xrt_driver MODULE tests/rigs/xrt_driver.cpp)
  target_link_libraries(xrt_driver PRIVATE gatemill_core -Wl,--no-as-needed ${XRT_NOOP_LIBRARY})
  add_executable(make_xclbin tests/rigs/make_xclbin.c)
  target_link_libraries(make_xclbin PRIVATE gatemill_options)
  foreach(target xrt_driver make_xclbin)
    target_include_directories(${target} SYSTEM PRIVATE ${XRT_INCLUDE_DIR})
  endforeach()
endif()

if(NOT GATEMILL_SIM)
  return()
endif()

file(GLOB vitis_packages rtl/shell/gm_dma_pkg.sv rtl/shell/gm_vitis_pkg.sv)
file(GLOB vitis_rtl CONFIGURE_DEPENDS rtl/common/*.sv rtl/shell/gm_dma*.sv rtl/shell/gm_vitis_*.sv)
list(REMOVE_ITEM vitis_rtl ${vitis_packages})
add_simulator(vitis-shell TOP gm_vitis_shell PREFIX Vshell
  GLUE ${PROJECT_SOURCE_DIR}/sim/vitis_shell.cpp RTL ${vitis_packages} ${vitis_rtl})
