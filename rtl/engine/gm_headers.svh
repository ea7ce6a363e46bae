// SPDX-License-Identifier: Apache-2.0
// The fields of packet headers, one a line from the highest bits down. A field named *_less_1 holds a
// count less one, so that no value is illegal. Modules include this, because Icarus and Yosys share
// no way to take a type from a package.

// The lowest bits of every header, in both directions.
typedef struct packed {
  logic [31:0] blocks;
  logic [15:0] sequence_number;
  logic [7:0] status;
  logic [7:0] op;
  logic [31:0] magic;
} head_t;

// Each of the rest follows the head.
typedef struct packed {
  logic [0:0] after_run;
  logic [23:0] address;
} load_t;

// Every packet that starts a unit has reply_blocks in the same place.
typedef struct packed {
  logic [0:0] adds;
  logic [7:0] sums_page;
  logic [15:0] clusters;

  logic [23:0] groups_less_1;
  logic [7:0] first_group;
  logic [15:0] tiles_less_1;
  logic [12:0] first_tile;
  logic [2:0] last_outputs_less_1;
  logic [15:0] weights_address;
  logic [15:0] params_address;
  logic [15:0] store_address;
  logic [15:0] store_stride;
  logic [15:0] window_less_1;
  logic [2:0] last_columns_less_1;

  logic [15:0] a_address;
  logic [15:0] a_stride;
  logic [15:0] a_words_less_1;
  logic [15:0] a_shift_word;
  logic [0:0] a_shifts;
  logic [0:0] a_diagonal;
  logic [0:0] a_in_norm;
  logic [15:0] b_address;
  logic [15:0] b_stride;
  logic [15:0] b_words_less_1;
  logic [15:0] b_shift_word;
  logic [0:0] b_shifts;
  logic [0:0] b_diagonal;
  logic [0:0] b_in_norm;
  logic [0:0] has_b;

  logic [1:0] format;
  logic [1:0] result;
  logic [1:0] label_bytes_log2;
  logic [2:0] table_slot;
  logic [0:0] uses_table;
  logic [0:0] flag_low;
  logic [0:0] flag_high;
  logic [0:0] clears_flags;
  logic [0:0] reads_flags;
  logic [0:0] resumes_sums;
  logic [0:0] holds_sums;
  logic [0:0] resumes_rank;
  logic [0:0] holds_rank;
  logic [23:0] reply_blocks;
} run_t;

typedef struct packed {
  logic [15:0] words_less_1;
  logic [23:0] reply_blocks;
} sums_t;

typedef struct packed {
  logic [5:0] shift;
  logic [15:0] first_class;
  logic [11:0] outputs_less_1;
  logic [11:0] words_less_1;
  logic [2:0] action;
  logic [23:0] reply_blocks;
} perceptron_t;

typedef struct packed {
  logic [15:0] perceptron_words;
  logic [15:0] sum_words;
  logic [31:0] clock_khz;
  logic [31:0] weight_words;
  logic [31:0] row_words;
  logic [31:0] param_tiles;
  logic [15:0] flag_groups;
  logic [15:0] stream_bits;
  logic [3:0] table_slots;
  logic [1:0] pairs_rows;
  logic [1:0] runs_networks;
  logic [7:0] lanes;
  logic [15:0] version;
} shape_t;

typedef struct packed {
  logic [47:0] output_stalls;
  logic [47:0] input_stalls;
  logic [47:0] steps;
  logic [47:0] cycles;
} counters_t;
