// SPDX-License-Identifier: Apache-2.0
// The registers of the Avalon shell; docs/soc.md explains them. The build turns this file into a C
// header, so keep to one `localparam int` a line.
`default_nettype none

package gm_avalon_pkg;
  // Some names are for the host alone.
  /* verilator lint_off UNUSEDPARAM */
  localparam int WINDOW_BYTES = 'h1000;

  localparam int IDENTITY = 'h00;
  localparam int STATUS = 'h04;
  localparam int COMMAND = 'h08;
  localparam int SEEN = 'h0c;
  localparam int LIST_ADDRESS = 'h10;  // of even jobs; that of odd jobs is SLOT_BYTES on
  localparam int LIST_BYTES = 'h14;
  localparam int SLOT_BYTES = 8;

  // IDENTITY is the bytes version, "SGM".
  localparam int MAGIC = 'h4d475300;
  localparam int VERSION = 1;

  // STATUS, COMMAND and SEEN:  15    8 7    0
  //                           | epoch | jobs |
  localparam int COUNT_BITS = 8;
  /* verilator lint_on UNUSEDPARAM */
endpackage

`default_nettype wire
