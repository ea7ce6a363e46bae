// SPDX-License-Identifier: Apache-2.0
// The constants of the engine's protocol; docs/protocol.md explains it. The build turns this file and
// gm_headers.svh into a C header, so keep to one `localparam int` a line.
`default_nettype none

package gm_protocol_pkg;
  // Some names are for the host alone.
  /* verilator lint_off UNUSEDPARAM */
  localparam int VERSION = 1;
  localparam int MAGIC = 1279872327;  // "GMIL"

  // Packets are whole blocks: one of header, then the payload.
  localparam int BLOCK_BITS = 512;
  // A tile is this many outputs, and a word this many columns of each row in a group.
  localparam int TILE = 8;
  localparam int SUM_BITS = 48;
  localparam int PAIRED_SUM_BITS = 36;
  localparam int AUX_BITS = 32;
  // A tile's parameters are a slot for each output: the bias, and in the upper half the aux word.
  localparam int PARAM_SLOT_BITS = 128;
  localparam int HALF_SHIFT = 15;
  // Sums are raised by this many bits before their shift, which lets 8-bit layers shift left.
  localparam int SHIFT_LIFT = 4;
  localparam int TABLE_ENTRIES = 512;

  localparam int OP_IDENTIFY = 1;
  localparam int OP_LOOPBACK = 2;
  localparam int OP_COUNTERS = 3;
  localparam int OP_LOAD_WEIGHTS = 4;
  localparam int OP_LOAD_BYTE_WEIGHTS = 5;
  localparam int OP_LOAD_PARAMS = 6;
  localparam int OP_LOAD_TABLE = 7;
  localparam int OP_RUN = 8;

  localparam int STATUS_OK = 0;
  localparam int STATUS_BAD_MAGIC = 1;
  localparam int STATUS_BAD_OP = 2;
  localparam int STATUS_OUT_OF_RANGE = 3;
  localparam int STATUS_SHORT_PAYLOAD = 4;

  // In the paired formats two rows share each multiplier.
  localparam int FORMAT_16 = 0;
  localparam int FORMAT_8 = 1;
  localparam int FORMAT_8_PAIRED = 2;
  localparam int FORMAT_4_PAIRED = 3;

  localparam int RESULT_STORE = 0;
  localparam int RESULT_LABELS = 1;
  localparam int RESULT_SCORES = 2;
  localparam int RESULT_CODES = 3;

  // The sizes of the structs in gm_headers.svh, for ports.
  localparam int HEAD_BITS = 96;
  localparam int LOAD_BITS = 25;
  localparam int RUN_BITS = 324;
  localparam int SHAPE_BITS = 192;
  localparam int COUNTERS_BITS = 192;
  /* verilator lint_on UNUSEDPARAM */
endpackage

`default_nettype wire
