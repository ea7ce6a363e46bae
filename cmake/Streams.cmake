# SPDX-License-Identifier: Apache-2.0
# The Xillybus and XDMA shells, in one simulator module so that they share Verilator's runtime.
if(NOT GATEMILL_SIM)
  return()
endif()
set(fifo_rtl rtl/shell/gm_xdma_pkg.sv rtl/shell/gm_xdma_shell.sv rtl/shell/gm_xillybus_shell.sv
  rtl/common/gm_credits.sv rtl/common/gm_fifo.sv)
list(TRANSFORM fifo_rtl PREPEND ${PROJECT_SOURCE_DIR}/)
set(xillybus_rtl ${fifo_rtl})
list(FILTER xillybus_rtl EXCLUDE REGEX "/gm_xdma_[a-z]+\\.sv$")

add_simulator(fifo TOP gm_xillybus_shell PREFIX Vxillybus
  GLUE ${PROJECT_SOURCE_DIR}/sim/fifo_shell.cpp RTL ${xillybus_rtl})
verilate(gatemill-sim-fifo SOURCES ${fifo_rtl} TOP_MODULE gm_xdma_shell PREFIX Vxdma
  OPT_FAST -O1 OPT_SLOW -O0 OPT_GLOBAL -O1 VERILATOR_ARGS -O3 --x-assign fast --x-initial unique)
get_target_property(generated gatemill-sim-fifo INCLUDE_DIRECTORIES)
target_include_directories(gatemill-sim-fifo SYSTEM PRIVATE ${generated})
add_dependencies(gatemill-sim-ac701 gatemill-sim-fifo)
add_custom_target(lint_rtl_xdma
  ${VERILATOR_BIN} --lint-only -Wall --top-module gm_xdma_shell ${fifo_rtl})
add_dependencies(lint_rtl lint_rtl_xdma)

add_executable(bench-stream bench/stream.c)
target_link_libraries(bench-stream PRIVATE gatemill_core)

# The two sides of tests/rigs/test_xillybus.py.
if(GATEMILL_TESTS)
  foreach(name xillybus_card xillybus_faults)
    add_executable(${name} tests/rigs/${name}.c)
    target_link_libraries(${name} PRIVATE gatemill_test_support)
  endforeach()
endif()
