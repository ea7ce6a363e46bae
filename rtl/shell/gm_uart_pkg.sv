// SPDX-License-Identifier: Apache-2.0
// The frames of gm_uart_shell; docs/ulx3s.md explains them. The build turns this file into a C
// header, so keep to one `localparam int` a line.
`default_nettype none

package gm_uart_pkg;
  // Some names are for the host alone.
  /* verilator lint_off UNUSEDPARAM */
  localparam int BAUD = 3000000;

  // Inside a frame, either of the first two is sent as ESCAPE and then itself with FLIP inverted.
  localparam int DELIMITER = 'h7e;
  localparam int ESCAPE = 'h7d;
  localparam int FLIP = 'h20;

  // {received, position}, {limit, flags, attempt}, session. Then the payload and a CRC-32.
  localparam int HEADER_WORDS = 3;
  localparam int FLAG_OPENS = 1;
  localparam int FLAG_MISSED = 2;
  localparam int FLAG_FROM_BOARD = 4;

  // The board's buffer for each direction, and its longest payload.
  localparam int WINDOW_WORDS = 2048;
  localparam int REPLY_WORDS = 128;
  /* verilator lint_on UNUSEDPARAM */
endpackage

`default_nettype wire
