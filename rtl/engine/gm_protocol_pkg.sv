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
  localparam int OP_READ_SUMS = 9;
  localparam int OP_PERCEPTRON = 10;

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

  // Cluster sums are read back before this many groups have been added, and then none overflows.
  localparam int SUM_GROUPS_LOG2 = 16;
  // Words of rows that can wait for their labels. The pipeline holds some beyond a run's window.
  localparam int SUM_QUEUE_WORDS = 512;
  localparam int SUM_WINDOW_WORDS = 480;

  // src/learn/perceptron_program.h defines the perceptron's arithmetic.
  localparam int ACTION_LOAD_CURVE = 0;
  localparam int ACTION_LOAD_WEIGHTS = 1;
  localparam int ACTION_TRAIN = 2;
  localparam int ACTION_READ_WEIGHTS = 3;
  localparam int ACTION_READ_LOSS = 4;
  localparam int PERCEPTRON_COLUMNS = 4;
  localparam int ROUND_ROWS = 256;
  // The marks on a word of a training row.
  localparam int MARK_PRESENT = 1;
  localparam int MARK_ENDS_ROW = 2;
  localparam int MARK_ENDS_ROUND = 4;
  localparam int MARK_ENDS_BATCH = 8;

  // The sizes of the structs in gm_headers.svh, for ports.
  localparam int HEAD_BITS = 96;
  localparam int LOAD_BITS = 25;
  localparam int RUN_BITS = 349;
  localparam int READ_SUMS_BITS = 40;
  localparam int PERCEPTRON_BITS = 73;
  localparam int SHAPE_BITS = 224;
  localparam int COUNTERS_BITS = 192;
  /* verilator lint_on UNUSEDPARAM */
endpackage

`default_nettype wire
