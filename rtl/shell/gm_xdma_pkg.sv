// SPDX-License-Identifier: Apache-2.0
// The registers of gm_xdma_shell. The build turns this file into a C header, so keep to one
// `localparam int` a line.
`default_nettype none

package gm_xdma_pkg;
  // Reads as IDENTITY plus the bytes in a word.
  localparam int IDENTITY_ADDRESS = 0;
  localparam int IDENTITY = 'h474d5800;
  // Takes the nonce of a reset.
  localparam int RESET_ADDRESS = 4;
endpackage

`default_nettype wire
