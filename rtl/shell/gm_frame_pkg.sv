// SPDX-License-Identifier: Apache-2.0
// The frames between the host and gm_adapter. A block is 64 bytes, which start with 32-bit fields.
// docs/kernels.md describes them.
`default_nettype none

package gm_frame_pkg;
  localparam int BLOCK_BITS = 512;
  localparam int COUNT_BITS = 24;
  localparam int PATIENCE_BITS = 16;
  localparam int MOST_RECORD_BYTES = 16384;

  // Field 0 of each block: "GMR1", "GME1" and "GMH1".
  localparam int REQUEST = 'h31524d47;
  localparam int ENDING = 'h31454d47;
  localparam int HELLO = 'h31484d47;

  localparam int REQUEST_POSITION = 1;
  localparam int REQUEST_SENDS = 2;
  localparam int REQUEST_SEND_WORDS = 3;
  localparam int REQUEST_WANTS = 4;
  localparam int REQUEST_REPLY_WORDS = 5;
  localparam int REQUEST_INSISTS = 6;

  localparam int ENDING_POSITION = 1;
  localparam int ENDING_LACKING = 2;
  localparam int ENDING_HAS_MORE = 3;

  localparam int HELLO_WORD_BYTES = 1;
  localparam int HELLO_IN_BYTES = 2;
  localparam int HELLO_OUT_BYTES = 3;
endpackage

`default_nettype wire
