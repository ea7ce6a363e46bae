# SPDX-License-Identifier: Apache-2.0
# The UART shell's simulator module, and the gate-level simulator of bench/ulx3s.py.
add_executable(bench-gates bench/gates.c bench/gates_ecp5.c)
target_link_libraries(bench-gates PRIVATE gatemill_core)

if(NOT GATEMILL_SIM)
  return()
endif()
set(uart_rtl shell/gm_uart_pkg shell/gm_uart_session shell/gm_uart_deframer shell/gm_uart_framer
  shell/gm_uart_crc shell/gm_uart_inbox shell/gm_uart_outbox
  common/gm_credits common/gm_fifo common/gm_ram)
list(TRANSFORM uart_rtl REPLACE ".+" "${PROJECT_SOURCE_DIR}/rtl/\\0.sv")
add_simulator(uart TOP gm_uart_session PREFIX Vuart
  GLUE ${PROJECT_SOURCE_DIR}/sim/uart_shell.cpp RTL ${uart_rtl})
add_dependencies(gatemill-sim-ulx3s gatemill-sim-uart)
add_custom_target(lint_rtl_uart_shell
  ${VERILATOR_BIN} --lint-only -Wall --top-module gm_uart_shell -y ${PROJECT_SOURCE_DIR}/rtl/shell
  ${uart_rtl} ${PROJECT_SOURCE_DIR}/rtl/shell/gm_uart_shell.sv)
add_dependencies(lint_rtl lint_rtl_uart_shell)
