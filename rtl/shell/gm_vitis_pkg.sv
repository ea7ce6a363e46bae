// SPDX-License-Identifier: Apache-2.0
// The registers and the receipt of the Vitis kernel; docs/alveo.md explains them. The build turns
// this file into a C header, so keep to one `localparam int` a line.
`default_nettype none

package gm_vitis_pkg;
  // Some names are for the host alone.
  /* verilator lint_off UNUSEDPARAM */
  localparam int CONTROL_ADDRESS_BITS = 12;

  localparam int CONTROL = 'h00;
  localparam int GLOBAL_INTERRUPT_ENABLE = 'h04;
  localparam int INTERRUPT_ENABLE = 'h08;
  localparam int INTERRUPT_STATUS = 'h0c;
  localparam int JOB = 'h10;
  localparam int LIST_BYTES = 'h1c;
  localparam int WATCHDOG = 'h24;
  localparam int RESET = 'h2c;

  // The bits of CONTROL.
  localparam int START_BIT = 0;
  localparam int DONE_BIT = 1;
  localparam int IDLE_BIT = 2;
  localparam int READY_BIT = 3;
  localparam int CONTINUE_BIT = 4;
  localparam int ABORT_BIT = 8;

  // WATCHDOG counts in steps of 2^WATCHDOG_SHIFT cycles.
  localparam int WATCHDOG_SHIFT = 8;

  // A job's first block gets this plus the DMA's status: the bytes status, version, "GM".
  localparam int RECEIPT = 'h4d470100;
  /* verilator lint_on UNUSEDPARAM */
endpackage

`default_nettype wire
