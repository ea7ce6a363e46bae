// SPDX-License-Identifier: Apache-2.0
// From the sequencer's steps to results: the memories, the lanes, and the units after them.
// It is one pipeline that never stalls; gm_timing_pkg has its times.
`default_nettype none

module gm_datapath #(
    parameter int LANES = 4,
    parameter int PAIRS_ROWS = 1,
    parameter int WEIGHT_WORDS = 8192,
    parameter int PARAM_TILES = 2048,
    parameter int ROW_WORDS = 8192,
    parameter int TABLE_SLOTS = 4,
    parameter int RUNS_NETWORKS = 1,
    parameter int DSP48E2_CASCADE = 0,
    parameter int ECP5_MULTIPLIERS = 0,
    parameter int LOADS_WORDS = 0,
    parameter int ULTRA_RAM = 0
) (
    input wire clk,
    input wire rst,
    input wire [gm_protocol_pkg::RUN_BITS-1:0] run_i,

    input wire load_weights_i,
    input wire load_params_i,
    input wire load_bytes_i,
    input wire [16:0] load_address_i,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] block_i,
    input wire word_valid_i,
    input wire table_write_i,
    input wire [11:0] word_address_i,
    input wire [31:0] word_i,

    input wire feed_i,
    input wire [15:0] feed_address_i,
    input wire [gm_protocol_pkg::TILE*LANES*16-1:0] feed_word_i,
    output logic store_soon_o,
    output logic group_freed_o,

    input wire step_valid_i,
    input wire [gm_timing_pkg::STEP_BITS-1:0] step_i,

    output logic entry_valid_o,
    output logic [2*LANES*32-1:0] entry_o
);
  `include "gm_headers.svh"
  `include "gm_step.svh"

  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int LOW_BITS = TILE * gm_protocol_pkg::SUM_BITS;
  localparam int HIGH_BITS = TILE * gm_protocol_pkg::PAIRED_SUM_BITS;
  // The norm of halves stays under 2^44, and that of 2^20 4-bit codes under 2^24.
  localparam int LOW_NORM_BITS = 44;
  localparam int HIGH_NORM_BITS = 24;
  localparam int ROW_BITS = $clog2(ROW_WORDS);
  localparam int WEIGHT_BITS = $clog2(WEIGHT_WORDS);
  localparam int PARAM_BITS = $clog2(PARAM_TILES);
  localparam int TABLE_BITS = $clog2(TABLE_SLOTS * gm_protocol_pkg::TABLE_ENTRIES);

  run_t run;
  assign run = run_i;
  logic paired_q, four_bits_q, ranks_q;
  always_ff @(posedge clk) begin
    paired_q <= run.format == 2'(gm_protocol_pkg::FORMAT_8_PAIRED) ||
                run.format == 2'(gm_protocol_pkg::FORMAT_4_PAIRED);
    four_bits_q <= run.format == 2'(gm_protocol_pkg::FORMAT_4_PAIRED);
    ranks_q <= run.result == 2'(gm_protocol_pkg::RESULT_LABELS);
  end

  // The step as it is at each stage that needs a part of it; synthesis drops the other parts.
  step_t step, at_flags, at_products, at_terms, at_sums;
  logic products_valid, terms_valid_q, to_rank_q, to_drain_q;
  assign step = step_i;
  wire unused = ^{run, step, at_flags, at_sums, feed_address_i, word_address_i};
  gm_delay #(
      .WIDTH (gm_timing_pkg::STEP_BITS),
      .CYCLES(gm_timing_pkg::SUMS - 3)
  ) u_to_flags (
      .clk(clk),
      .rst(rst),
      .data_i(step_i),
      .data_o(at_flags)
  );
  gm_delay #(
      .CYCLES(gm_timing_pkg::PRODUCTS),
      .RESETS(1)
  ) u_valid (
      .clk(clk),
      .rst(rst),
      .data_i(step_valid_i),
      .data_o(products_valid)
  );
  always_ff @(posedge clk) begin
    {at_products, at_terms, at_sums} <= {at_flags, at_products, at_terms};
    terms_valid_q <= products_valid && !rst;
    to_rank_q <= terms_valid_q && at_terms.last && ranks_q && !rst;
    to_drain_q <= terms_valid_q && at_terms.last && !ranks_q && !rst;
    group_freed_o <= terms_valid_q && at_terms.group_end;
  end

  logic store;
  logic [ROW_BITS-1:0] store_address;
  logic [2:0] store_column;
  logic [LANES*16-1:0] store_slots;
  logic [LANES*TILE*16-1:0] slots;
  gm_row_memory #(
      .LANES(LANES),
      .ADDRESS_BITS(ROW_BITS),
      .ULTRA_RAM(ULTRA_RAM)
  ) u_rows (
      .clk(clk),
      .feed_i(feed_i),
      .feed_address_i(feed_address_i[ROW_BITS-1:0]),
      .feed_word_i(feed_word_i),
      .store_i(store),
      .store_address_i(store_address),
      .store_column_i(store_column),
      .store_slots_i(store_slots),
      .read_address_i(step.row_address[ROW_BITS-1:0]),
      .slots_o(slots)
  );

  logic [TILE*TILE*16-1:0] weights;
  logic [LOW_BITS-1:0] biases;
  logic [TILE*gm_protocol_pkg::AUX_BITS-1:0] aux;
  gm_model_memory #(
      .WEIGHT_ADDRESS_BITS(WEIGHT_BITS),
      .PARAM_ADDRESS_BITS (PARAM_BITS),
      .LOADS_WORDS(LOADS_WORDS),
      .ULTRA_RAM(ULTRA_RAM)
  ) u_model (
      .clk(clk),
      .load_weights_i(load_weights_i),
      .load_params_i(load_params_i),
      .bytes_i(load_bytes_i && RUNS_NETWORKS != 0),
      .load_address_i(load_address_i),
      .block_i(block_i),
      .word_valid_i(word_valid_i),
      .word_place_i(word_address_i[3:0]),
      .word_i(word_i),
      .ranks_i(ranks_q),
      .weight_address_i(step.weight_address[WEIGHT_BITS-1:0]),
      .param_address_i(step.param_address[PARAM_BITS-1:0]),
      .weights_o(weights),
      .biases_o(biases),
      .aux_o(aux)
  );

  logic [LANES*LOW_BITS-1:0] low_sums;
  logic [LANES*HIGH_BITS-1:0] high_sums;
  logic [LANES*LOW_NORM_BITS-1:0] low_norms;
  logic [LANES*HIGH_NORM_BITS-1:0] high_norms;
  genvar lane;
  generate
    for (lane = 0; lane < LANES; lane = lane + 1) begin : g_lane
      gm_lane #(
          .PAIRS_ROWS(PAIRS_ROWS),
          .DSP48E2_CASCADE(DSP48E2_CASCADE),
          .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS),
          .LOW_NORM_BITS (LOW_NORM_BITS),
          .HIGH_NORM_BITS(HIGH_NORM_BITS)
      ) u_lane (
          .clk(clk),
          .paired_i(paired_q),
          .nibbles_i(four_bits_q || RUNS_NETWORKS == 0),
          .slots_i(slots[lane*TILE*16+:TILE*16]),
          .weights_i(weights),
          .add_i(products_valid),
          .first_i(at_products.first),
          .shift_i(at_products.shift),
          .in_norm_i(at_terms.in_norm),
          .biases_i(biases),
          .low_sums_o(low_sums[lane*LOW_BITS+:LOW_BITS]),
          .high_sums_o(high_sums[lane*HIGH_BITS+:HIGH_BITS]),
          .low_norm_o(low_norms[lane*LOW_NORM_BITS+:LOW_NORM_BITS]),
          .high_norm_o(high_norms[lane*HIGH_NORM_BITS+:HIGH_NORM_BITS])
      );
    end
  endgenerate

  logic [2*LANES-1:0] flags;
  logic labels_valid, values_valid;
  logic [2*LANES*32-1:0] labels, values;
  gm_label_unit #(
      .LANES(LANES),
      .PAIRS_ROWS(PAIRS_ROWS),
      .LOW_NORM_BITS(LOW_NORM_BITS),
      .HIGH_NORM_BITS(HIGH_NORM_BITS)
  ) u_labels (
      .clk(clk),
      .rst(rst),
      .label_bytes_log2_i(run.label_bytes_log2),
      .valid_i(to_rank_q),
      .first_tile_i(at_sums.first_tile && !run.resumes_rank),
      .last_tile_i(at_sums.last_tile && !run.holds_rank),
      .tile_i(at_sums.tile),
      .flags_i(flags),
      .low_sums_i(low_sums),
      .high_sums_i(high_sums),
      .low_norms_i(low_norms),
      .high_norms_i(high_norms),
      .margins_i(aux),
      .entry_valid_o(labels_valid),
      .entry_o(labels)
  );

  generate
    if (RUNS_NETWORKS != 0) begin : g_networks
      gm_activation_unit #(
          .LANES(LANES),
          .PAIRS_ROWS(PAIRS_ROWS),
          .ROW_ADDRESS_BITS(ROW_BITS),
          .TABLE_ADDRESS_BITS(TABLE_BITS),
          .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
      ) u_activations (
          .clk(clk),
          .rst(rst),
          .run_i(run_i),
          .paired_i(paired_q),
          .table_write_i(table_write_i),
          .table_address_i(word_address_i[TABLE_BITS-1:0]),
          .table_entry_i(word_i),
          .flags_group_i(at_flags.group),
          .flags_o(flags),
          .valid_i(to_drain_q),
          .first_tile_i(at_sums.first_tile),
          .last_tile_i(at_sums.last_tile),
          .address_i(at_sums.store_address[ROW_BITS-1:0]),
          .low_sums_i(low_sums),
          .high_sums_i(high_sums),
          .shifts_i(aux),
          .store_soon_o(store_soon_o),
          .store_o(store),
          .store_address_o(store_address),
          .store_column_o(store_column),
          .store_slots_o(store_slots),
          .entry_valid_o(values_valid),
          .entry_o(values)
      );
    end else begin : g_kmeans_only
      wire unused_tables = ^{to_drain_q, table_write_i};
      assign {flags, store_soon_o, store, store_address, store_column, store_slots} = '0;
      assign {values_valid, values} = '0;
    end
  endgenerate

  always_ff @(posedge clk) begin
    entry_valid_o <= (labels_valid || values_valid) && !rst;
    entry_o <= ranks_q || RUNS_NETWORKS == 0 ? labels : values;
  end
endmodule

`default_nettype wire
