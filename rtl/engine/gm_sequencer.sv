// SPDX-License-Identifier: Apache-2.0
// Walks a run, a step a cycle: for each group, for each tile, the words of segment A and then of B.
// This is the only place where the engine's arithmetic waits: for a group of rows to arrive, for the
// requantisers to take the last tile, or for room for replies.
`default_nettype none

module gm_sequencer (
    input wire clk,
    input wire rst,
    input wire start_i,
    input wire [gm_protocol_pkg::RUN_BITS-1:0] run_i,  // steady from the cycle before start_i
    input wire fed_i,
    input wire group_loaded_i,
    input wire room_i,

    output logic running_o,
    output logic input_stall_o,
    output logic output_stall_o,

    output logic valid_o,
    output logic [gm_timing_pkg::STEP_BITS-1:0] step_o
);
  `include "gm_headers.svh"
  `include "gm_step.svh"

  run_t run;
  assign run = run_i;
  wire unused = ^run;

  logic [15:0] words_left_q, tiles_left_q, word_q, tile_q, weight_address_q;
  logic [15:0] a_base_q, b_base_q, store_base_q;
  logic [23:0] groups_left_q;
  logic [ 7:0] group_q;
  logic in_b_q, last_word_q, last_segment_q, last_tile_q, last_group_q;
  logic tile_start_q, first_tile_q, needs_group_q;
  logic one_a_word_q, one_b_word_q, one_tile_q, drains_q;
  logic [gm_protocol_pkg::TILE-2:0] draining_q, last_drain_q;

  wire tile_end = last_word_q && last_segment_q;
  wire group_end = tile_end && last_tile_q;
  logic group_ready;
  wire has_rows = group_ready || !needs_group_q;
  wire step = running_o && room_i && has_rows && !(tile_end && draining_q[0]);

  logic [16:0] unused_groups_ready;
  gm_credits #(
      .WIDTH(17)
  ) u_groups_ready (
      .clk(clk),
      .load_i(start_i),
      .load_count_i(17'd0),
      .give_i(group_loaded_i),
      .take_i(step && needs_group_q),
      .count_o(unused_groups_ready),
      .any_o(group_ready)
  );

  always_ff @(posedge clk) begin
    one_a_word_q <= run.a_words_less_1 == '0;
    one_b_word_q <= run.b_words_less_1 == '0;
    one_tile_q   <= run.tiles_less_1 == '0;
    drains_q     <= run.result != 2'(gm_protocol_pkg::RESULT_LABELS);
    // A reply leaves out the outputs past the layer's end, so they take no time.
    last_drain_q <= run.result == 2'(gm_protocol_pkg::RESULT_STORE) ? '1 :
                    {(gm_protocol_pkg::TILE - 1) {1'b1}} >> ~run.last_outputs_less_1;
  end

  // Each "last" flag is worked out a step ahead, so that `step` hangs on registers alone.
  wire new_segment = !running_o || last_word_q;
  wire new_tile = !running_o || tile_end;
  wire new_group = !running_o || group_end;
  always_ff @(posedge clk) begin
    if (step || !running_o) begin
      words_left_q <= new_tile ? run.a_words_less_1 :
                      new_segment ? run.b_words_less_1 : words_left_q - 1'b1;
      last_word_q <= new_tile ? one_a_word_q : new_segment ? one_b_word_q : words_left_q == 16'd1;
      word_q <= new_segment ? '0 : word_q + 1'b1;
      weight_address_q <= new_group ? run.weights_address : weight_address_q + 1'b1;
      tile_start_q <= new_tile;
      needs_group_q <= new_group && fed_i;
      if (new_segment) begin
        in_b_q <= !new_tile;
        last_segment_q <= !new_tile || !run.has_b;
      end
      if (new_tile) begin
        tiles_left_q <= new_group ? run.tiles_less_1 : tiles_left_q - 1'b1;
        last_tile_q <= new_group ? one_tile_q : tiles_left_q == 16'd1;
        tile_q <= new_group ? '0 : tile_q + 1'b1;
        first_tile_q <= new_group;
      end
      if (new_group) begin
        groups_left_q <= running_o ? groups_left_q - 1'b1 : run.groups_less_1;
        last_group_q <= running_o ? groups_left_q == 24'd1 : run.groups_less_1 == '0;
        group_q <= running_o ? group_q + 1'b1 : run.first_group;
        a_base_q <= running_o ? a_base_q + run.a_stride : run.a_address;
        b_base_q <= running_o ? b_base_q + run.b_stride : run.b_address;
        store_base_q <= running_o ? store_base_q + run.store_stride : run.store_address;
      end
    end
    draining_q <= !(step && tile_end && drains_q) ? draining_q >> 1 : last_tile_q ? last_drain_q : '1;
    running_o <= start_i || (running_o && !(step && group_end && last_group_q));
    valid_o <= step;
    input_stall_o <= running_o && !has_rows;
    output_stall_o <= running_o && has_rows && !room_i;
    if (rst) begin
      draining_q <= '0;
      running_o <= 1'b0;
      valid_o <= 1'b0;
    end
  end

  step_t step_q;
  assign step_o = step_q;
  wire diagonal = in_b_q ? run.b_diagonal : run.a_diagonal;
  always_ff @(posedge clk) begin
    step_q.first <= tile_start_q && !run.resumes_sums;
    step_q.shift <= in_b_q ? run.b_shifts && word_q == run.b_shift_word :
                             run.a_shifts && word_q == run.a_shift_word;
    step_q.in_norm <= in_b_q ? run.b_in_norm : run.a_in_norm;
    step_q.last <= tile_end && !run.holds_sums;
    step_q.group_end <= group_end;
    step_q.first_tile <= first_tile_q;
    step_q.last_tile <= last_tile_q;
    step_q.row_address <= (in_b_q ? b_base_q : a_base_q) + (diagonal ? tile_q : word_q);
    step_q.weight_address <= weight_address_q;
    step_q.param_address <= run.params_address + tile_q;
    step_q.store_address <= store_base_q + tile_q;
    step_q.tile <= run.first_tile + tile_q[12:0];
    step_q.group <= group_q;
  end
endmodule

`default_nettype wire
