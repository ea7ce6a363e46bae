// SPDX-License-Identifier: Apache-2.0
// The programmable engine: packets in, replies out, as docs/protocol.md describes.
// It does LANES x 8 x 8 multiplications a cycle, and twice that in the paired formats.
`default_nettype none

module gm_engine #(
    parameter int LANES = 4,  // 1, 2 or 4
    parameter int STREAM_BITS = 512,
    parameter int WEIGHT_WORDS = 8192,  // of 64 weights
    parameter int PARAM_TILES = 2048,  // of 8 outputs
    parameter int ROW_WORDS = 8192,  // of 8 columns a lane
    parameter int TABLE_SLOTS = 4,
    parameter int SUM_WORDS = 1024,  // of 8 columns of one cluster; 0 leaves out the cluster sums
    parameter int PERCEPTRON_INPUTS = 8192,  // of all outputs together; 0 leaves it out
    parameter int RUNS_NETWORKS = 1,  // 0 leaves out all that K-means does not need
    parameter int DSP48E2_CASCADE = 1,  // 0 on every family but UltraScale
    parameter int ECP5_MULTIPLIERS = 0,  // 1 on that family alone; they are too narrow to pair rows
    parameter int ULTRA_RAM = 0,  // 1 puts weights and rows there, on UltraScale+
    parameter int CLOCK_KHZ = 300000  // only reported
) (
    input wire clk,
    input wire rst,

    input wire [STREAM_BITS-1:0] s_axis_tdata,
    input wire s_axis_tvalid,
    output logic s_axis_tready,

    output logic [STREAM_BITS-1:0] m_axis_tdata,
    output logic m_axis_tvalid,
    output logic m_axis_tlast,
    input wire m_axis_tready
);
  `include "gm_headers.svh"

  localparam int BLOCK_BITS = gm_protocol_pkg::BLOCK_BITS;
  localparam int PAIRS_ROWS = ECP5_MULTIPLIERS != 0 ? 0 : 1;
  localparam int LOADS_WORDS = STREAM_BITS <= 32 ? 1 : 0;

  function automatic logic is_power_of_two_in(input int value, input int low, input int high);
    is_power_of_two_in = value >= low && value <= high && (value & (value - 1)) == 0;
  endfunction

  generate
    if (!is_power_of_two_in(LANES, 1, 4)) begin : g_bad_lanes
      gm_error_LANES_must_be_1_2_or_4 u_error ();
    end
    if (!is_power_of_two_in(STREAM_BITS, 8, BLOCK_BITS)) begin : g_bad_stream
      gm_error_STREAM_BITS_must_be_a_power_of_two_from_8_to_512 u_error ();
    end
    if (!is_power_of_two_in(WEIGHT_WORDS, 4, 32768) || !is_power_of_two_in(ROW_WORDS, 4, 32768) ||
        !is_power_of_two_in(PARAM_TILES, 4, 32768)) begin : g_bad_memory
      gm_error_memory_sizes_must_be_powers_of_two_from_4_to_32768 u_error ();
    end
    if (!is_power_of_two_in(TABLE_SLOTS, 1, 8)) begin : g_bad_tables
      gm_error_TABLE_SLOTS_must_be_1_2_4_or_8 u_error ();
    end
    if (SUM_WORDS != 0 && !is_power_of_two_in(SUM_WORDS, 4, 4096)) begin : g_bad_sums
      gm_error_SUM_WORDS_must_be_0_or_a_power_of_two_from_4_to_4096 u_error ();
    end
    if (SUM_WORDS != 0 && PAIRS_ROWS == 0) begin : g_bad_pairs
      gm_error_SUM_WORDS_must_be_0_with_ECP5_MULTIPLIERS u_error ();
    end
    if (PERCEPTRON_INPUTS != 0 && !is_power_of_two_in(PERCEPTRON_INPUTS, 16, 16384)) begin : g_bad_inputs
      gm_error_PERCEPTRON_INPUTS_must_be_0_or_a_power_of_two_from_16_to_16384 u_error ();
    end
  endgenerate

  logic block_valid, block_ready;
  logic [BLOCK_BITS-1:0] block;
  gm_receiver #(
      .STREAM_BITS(STREAM_BITS)
  ) u_receiver (
      .clk(clk),
      .rst(rst),
      .s_axis_tdata(s_axis_tdata),
      .s_axis_tvalid(s_axis_tvalid),
      .s_axis_tready(s_axis_tready),
      .valid_o(block_valid),
      .ready_i(block_ready),
      .block_o(block)
  );

  logic header, idle_q, room, reply, reply_last, reply_shape, reply_counters, loop, loop_last;
  logic [gm_protocol_pkg::HEAD_BITS-1:0] reply_head;
  logic load_weights, load_params, load_bytes, word_valid, table_write;
  logic [16:0] load_address;
  logic [11:0] word_address;
  logic [31:0] word;
  logic prepare, start, fed, feed_valid, feed_ended, feed_ready, feed_busy, feed_starved;
  logic starts_sums, starts_perceptron, to_perceptron, perceptron_ready;
  run_t run;
  gm_dispatcher #(
      .WEIGHT_WORDS (WEIGHT_WORDS),
      .PARAM_TILES  (PARAM_TILES),
      .TABLE_SLOTS  (TABLE_SLOTS),
      .RUNS_NETWORKS(RUNS_NETWORKS),
      .LOADS_WORDS(LOADS_WORDS),
      .HAS_SUMS(SUM_WORDS),
      .HAS_PERCEPTRON(PERCEPTRON_INPUTS)
  ) u_dispatcher (
      .clk(clk),
      .rst(rst),
      .block_valid_i(block_valid),
      .block_ready_o(block_ready),
      .block_i(block),
      .header_o(header),
      .idle_i(idle_q),
      .room_i(room),
      .reply_o(reply),
      .reply_head_o(reply_head),
      .reply_last_o(reply_last),
      .reply_shape_o(reply_shape),
      .reply_counters_o(reply_counters),
      .loop_o(loop),
      .loop_last_o(loop_last),
      .load_weights_o(load_weights),
      .load_params_o(load_params),
      .load_bytes_o(load_bytes),
      .load_address_o(load_address),
      .word_valid_o(word_valid),
      .table_write_o(table_write),
      .word_address_o(word_address),
      .word_o(word),
      .prepare_o(prepare),
      .start_o(start),
      .fed_o(fed),
      .starts_sums_o(starts_sums),
      .starts_perceptron_o(starts_perceptron),
      .run_o(run),
      .feed_valid_o(feed_valid),
      .feed_ended_o(feed_ended),
      .feed_ready_i(feed_ready),
      .feed_busy_i(feed_busy),
      .feed_starved_i(feed_starved),
      .to_perceptron_o(to_perceptron),
      .perceptron_ready_i(perceptron_ready)
  );

  logic feed, group_loaded, group_freed, store_soon;
  logic [15:0] feed_address;
  logic [gm_protocol_pkg::TILE*LANES*16-1:0] feed_word;
  gm_feeder #(
      .LANES(LANES),
      .PAIRS_ROWS(PAIRS_ROWS)
  ) u_feeder (
      .clk(clk),
      .rst(rst),
      .start_i(start && fed),
      .run_i(run),
      .group_freed_i(group_freed),
      .yield_i(store_soon),
      .block_valid_i(feed_valid),
      .block_ready_o(feed_ready),
      .block_i(block),
      .payload_ended_i(feed_ended),
      .busy_o(feed_busy),
      .starved_o(feed_starved),
      .write_o(feed),
      .group_loaded_o(group_loaded),
      .address_o(feed_address),
      .word_o(feed_word)
  );

  logic running, input_stall, output_stall, step_valid;
  logic [gm_timing_pkg::STEP_BITS-1:0] step;
  gm_sequencer u_sequencer (
      .clk(clk),
      .rst(rst),
      .start_i(start && !starts_sums && !starts_perceptron),
      .run_i(run),
      .fed_i(fed),
      .group_loaded_i(group_loaded),
      .room_i(room),
      .running_o(running),
      .input_stall_o(input_stall),
      .output_stall_o(output_stall),
      .valid_o(step_valid),
      .step_o(step)
  );

  logic array_entry_valid;
  logic [2*LANES*32-1:0] array_entry;
  gm_datapath #(
      .LANES(LANES),
      .PAIRS_ROWS(PAIRS_ROWS),
      .WEIGHT_WORDS(WEIGHT_WORDS),
      .PARAM_TILES(PARAM_TILES),
      .ROW_WORDS(ROW_WORDS),
      .TABLE_SLOTS(TABLE_SLOTS),
      .RUNS_NETWORKS(RUNS_NETWORKS),
      .DSP48E2_CASCADE(DSP48E2_CASCADE),
      .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS),
      .LOADS_WORDS(LOADS_WORDS),
      .ULTRA_RAM(ULTRA_RAM)
  ) u_datapath (
      .clk(clk),
      .rst(rst),
      .run_i(run),
      .load_weights_i(load_weights),
      .load_params_i(load_params),
      .load_bytes_i(load_bytes),
      .load_address_i(load_address),
      .block_i(block),
      .word_valid_i(word_valid),
      .table_write_i(table_write),
      .word_address_i(word_address),
      .word_i(word),
      .feed_i(feed),
      .feed_address_i(feed_address),
      .feed_word_i(feed_word),
      .store_soon_o(store_soon),
      .group_freed_o(group_freed),
      .step_valid_i(step_valid),
      .step_i(step),
      .entry_valid_o(array_entry_valid),
      .entry_o(array_entry)
  );

  logic packing, training, entry_valid;
  logic [2*LANES*32-1:0] entry;
  logic [1:0] entry_units_log2;
  gm_trainers #(
      .LANES(LANES),
      .PAIRS_ROWS(PAIRS_ROWS),
      .SUM_WORDS(SUM_WORDS),
      .PERCEPTRON_INPUTS(PERCEPTRON_INPUTS),
      .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
  ) u_trainers (
      .clk(clk),
      .rst(rst),
      .start_i(start),
      .starts_sums_i(starts_sums),
      .starts_perceptron_i(starts_perceptron),
      .run_i(run),
      .room_i(room),
      .packing_i(packing),
      .busy_o(training),
      .feed_i(feed),
      .feed_word_i(feed_word),
      .payload_i(to_perceptron),
      .block_valid_i(block_valid),
      .block_ready_o(perceptron_ready),
      .block_i(block),
      .array_entry_valid_i(array_entry_valid),
      .array_entry_i(array_entry),
      .entry_valid_o(entry_valid),
      .entry_o(entry),
      .entry_units_log2_o(entry_units_log2)
  );

  logic result, result_last;
  logic [BLOCK_BITS-1:0] result_block;
  logic [5:0] in_flight_q;
  logic run_over_q;
  wire ranks = run.result == 2'(gm_protocol_pkg::RESULT_LABELS);
  // A run is over once its last step has left the pipeline. Waiting for that between runs is what
  // lets every stage read the run's settings straight from one register.
  always_ff @(posedge clk) begin
    if (prepare || start || running || training)
      in_flight_q <= ranks ? 6'(gm_timing_pkg::RANKING_DONE) : 6'(gm_timing_pkg::DRAINING_DONE);
    else if (in_flight_q != '0) in_flight_q <= in_flight_q - 1'b1;
    if (rst) in_flight_q <= '0;
    run_over_q <= in_flight_q == '0 && !prepare;
    idle_q <= run_over_q && !prepare && !packing;
  end
  gm_packer #(
      .LANES(LANES)
  ) u_packer (
      .clk(clk),
      .rst(rst),
      .start_i(start),
      .blocks_i(run.reply_blocks),
      .entry_units_log2_i(entry_units_log2),
      .run_over_i(run_over_q),
      .room_i(room),
      .entry_valid_i(entry_valid),
      .entry_i(entry),
      .busy_o(packing),
      .valid_o(result),
      .last_o(result_last),
      .block_o(result_block)
  );

  logic [gm_protocol_pkg::COUNTERS_BITS-1:0] counters;
  gm_counters u_counters (
      .clk(clk),
      .rst(rst),
      .header_i(header),
      .read_i(reply && reply_counters),
      .step_i(step_valid),
      .input_stall_i(input_stall),
      .output_stall_i(output_stall),
      .counters_o(counters)
  );

  shape_t shape;
  assign shape.version = 16'(gm_protocol_pkg::VERSION);
  assign shape.lanes = 8'(LANES);
  assign shape.runs_networks = 2'(RUNS_NETWORKS != 0);
  assign shape.pairs_rows = 2'(PAIRS_ROWS);
  assign shape.table_slots = 4'(TABLE_SLOTS);
  assign shape.stream_bits = 16'(STREAM_BITS);
  assign shape.flag_groups = 16'd256;
  assign shape.param_tiles = 32'(PARAM_TILES);
  assign shape.row_words = 32'(ROW_WORDS);
  assign shape.weight_words = 32'(WEIGHT_WORDS);
  assign shape.sum_words = 16'(SUM_WORDS);
  assign shape.perceptron_words = 16'(PERCEPTRON_INPUTS / gm_protocol_pkg::PERCEPTRON_COLUMNS);
  assign shape.clock_khz = 32'(CLOCK_KHZ);

  // An entry of 8 * LANES bytes may come in every cycle that a step is in flight, and for 7 more.
  localparam int BLOCKS_IN_FLIGHT = (gm_timing_pkg::DRAINING_DONE + 7) * LANES / 8 + 1;
  gm_replier #(
      .STREAM_BITS(STREAM_BITS),
      .SLACK(BLOCKS_IN_FLIGHT)
  ) u_replier (
      .clk(clk),
      .rst(rst),
      .room_o(room),
      .header_i(reply),
      .header_last_i(reply_last),
      .header_block_i(BLOCK_BITS'({reply_shape ? shape : reply_counters ? 224'(counters) : 224'b0, reply_head})),
      .loop_i(loop),
      .loop_last_i(loop_last),
      .loop_block_i(block),
      .result_i(result),
      .result_last_i(result_last),
      .result_block_i(result_block),
      .m_axis_tdata(m_axis_tdata),
      .m_axis_tvalid(m_axis_tvalid),
      .m_axis_tlast(m_axis_tlast),
      .m_axis_tready(m_axis_tready)
  );
endmodule

`default_nettype wire
