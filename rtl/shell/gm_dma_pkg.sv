// SPDX-License-Identifier: Apache-2.0
// The descriptor format and the outcomes of a job; docs/dma.md explains them. The build turns this
// file into a C header, so keep to one `localparam int` a line.
`default_nettype none

package gm_dma_pkg;
  // Some names are for the host alone.
  /* verilator lint_off UNUSEDPARAM */

  // Addresses and sizes are in bytes, and whole blocks.
  localparam int BLOCK_SHIFT = 6;

  //  127   97   96    95   64 63      0
  // | unused | reply | bytes | address |
  localparam int DESCRIPTOR_BITS = 128;
  localparam int SIZE_BIT = 64;
  localparam int SIZE_BITS = 32;
  localparam int REPLY_BIT = 96;

  localparam int STATUS_BITS = 2;
  localparam int STATUS_OK = 0;
  localparam int STATUS_ABORTED = 1;
  localparam int STATUS_READ_ERROR = 2;
  localparam int STATUS_WRITE_ERROR = 3;
  /* verilator lint_on UNUSEDPARAM */
endpackage

`default_nettype wire
