// SPDX-License-Identifier: Apache-2.0
// Trains neurons of one layer: loads, the order of the work, and reading back.
//
// The payload is taken 64 bits a cycle. Training rows are words of 128 bits:
//
//   bits 32c + 8 to 32c + 31   the code of column c, for c from 0 to 3
//   bits 0-7 and 32-39         the row's class
//   bits 64-71                 MARK_* flags; a word without MARK_PRESENT is padding
//
// A round is up to ROUND_ROWS rows of one batch. It fills one half of the row memory while the other
// is worked on. For each output, a forward pass over the round finds each row's step, and a backward
// pass adds steps times codes to the weights. Each takes a word a cycle.
`default_nettype none

module gm_perceptron #(
    parameter int ADDRESS_BITS = 11,  // of weights, and of each half of the row memory
    parameter int ECP5_MULTIPLIERS = 0
) (
    input wire clk,
    input wire rst,
    input wire start_i,
    input wire [gm_protocol_pkg::PERCEPTRON_BITS-1:0] packet_i,  // steady from before start_i
    output logic busy_o,

    input wire payload_i,
    input wire block_valid_i,
    output logic block_ready_o,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] block_i,

    input wire replying_i,
    input wire room_i,
    output logic entry_valid_o,
    output logic [63:0] entry_o
);
  `include "gm_headers.svh"

  localparam int A = ADDRESS_BITS;
  localparam int COLUMNS = gm_protocol_pkg::PERCEPTRON_COLUMNS;
  localparam int ROW_BITS = $clog2(gm_protocol_pkg::ROUND_ROWS);

  perceptron_t packet;
  assign packet = packet_i;
  logic to_curve_q, to_weights_q, to_rows_q, reads_loss_q;
  always_ff @(posedge clk) begin
    to_curve_q <= packet.action == 3'(gm_protocol_pkg::ACTION_LOAD_CURVE);
    to_weights_q <= packet.action == 3'(gm_protocol_pkg::ACTION_LOAD_WEIGHTS);
    to_rows_q <= packet.action == 3'(gm_protocol_pkg::ACTION_TRAIN);
    reads_loss_q <= packet.action == 3'(gm_protocol_pkg::ACTION_READ_LOSS);
  end

  // Words queue up, so that taking a beat never waits on the row memory within the cycle.
  logic [63:0] beat, beat_q, earlier_beat_q;
  logic last_beat, queue_room, beat_valid_q;
  logic [(A > 8 ? A + 2 : 10)-1:0] beats_q;  // loaded, or read back
  wire take = payload_i && block_valid_i && queue_room;
  wire read = replying_i && room_i;
  assign block_ready_o = payload_i && queue_room && last_beat;
  gm_narrow #(
      .IN_BITS (gm_protocol_pkg::BLOCK_BITS),
      .OUT_BITS(64)
  ) u_beats (
      .clk(clk),
      .restart_i(!payload_i),
      .take_i(take),
      .data_i(block_i),
      .data_o(beat),
      .last_o(last_beat)
  );
  always_ff @(posedge clk) begin
    beat_valid_q <= take && !rst;
    if (take) {beat_q, earlier_beat_q} <= {beat, beat_q};
    if (beat_valid_q || read) beats_q <= beats_q + 1'b1;
    if (start_i) beats_q <= '0;
  end
  wire [127:0] pair = {beat_q, earlier_beat_q};
  wire pair_valid = beat_valid_q && beats_q[0];

  logic word_valid, ends_row, ends_round, ends_batch;
  logic [COLUMNS*24+15:0] word;
  logic [1:0] full_q, ends_batch_q;
  logic filling_q, working_q;
  wire fill = word_valid && !full_q[filling_q];
  gm_fifo #(
      .WIDTH(3 + COLUMNS * 24 + 16),
      .ADDRESS_BITS(3),
      .SLACK(2)
  ) u_words (
      .clk(clk),
      .rst(rst),
      .push_i(pair_valid && to_rows_q && pair[64+$clog2(gm_protocol_pkg::MARK_PRESENT)]),
      .data_i({
        pair[64+$clog2(gm_protocol_pkg::MARK_ENDS_BATCH)],
        pair[64+$clog2(gm_protocol_pkg::MARK_ENDS_ROUND)],
        pair[64+$clog2(gm_protocol_pkg::MARK_ENDS_ROW)],
        pair[39:32],
        pair[7:0],
        pair[127:104],
        pair[95:72],
        pair[63:40],
        pair[31:8]
      }),
      .room_o(queue_room),
      .out_valid_o(word_valid),
      .out_ready_i(!full_q[filling_q]),
      .out_data_o({ends_batch, ends_round, ends_row, word})
  );

  logic [A-1:0] fill_address_q;
  logic [ROW_BITS-1:0] filled_rows_q, last_rows_q[0:1];
  logic round_done;
  always_ff @(posedge clk) begin
    if (fill) begin
      fill_address_q <= ends_round ? '0 : fill_address_q + 1'b1;
      filled_rows_q <= ends_round ? '0 : filled_rows_q + ROW_BITS'(ends_row);
      last_rows_q[filling_q] <= filled_rows_q;
      ends_batch_q[filling_q] <= ends_batch;
      full_q[filling_q] <= ends_round;
      filling_q <= filling_q ^ ends_round;
    end
    if (round_done) begin
      full_q[working_q] <= 1'b0;
      working_q <= !working_q;
    end
    if (start_i) {fill_address_q, filled_rows_q} <= '0;
    if (rst) full_q <= '0;
    if (rst) {filling_q, working_q} <= '0;
    busy_o <= !rst && (full_q != '0 || word_valid || replying_i);
  end

  logic forward, backward, first, last, opens_batch;
  logic [A-1:0] code_address, weight_address;
  logic [ROW_BITS-1:0] row;
  logic [15:0] own_class;
  gm_perceptron_walk #(
      .ADDRESS_BITS(A)
  ) u_walk (
      .clk(clk),
      .rst(rst),
      .words_less_1_i(packet.words_less_1[A-1:0]),
      .outputs_less_1_i(packet.outputs_less_1[A-1:0]),
      .first_class_i(packet.first_class),
      .round_ready_i(full_q[working_q]),
      .rows_less_1_i(last_rows_q[working_q]),
      .round_done_o(round_done),
      .forward_o(forward),
      .backward_o(backward),
      .first_o(first),
      .last_o(last),
      .row_o(row),
      .code_address_o(code_address),
      .weight_address_o(weight_address),
      .class_o(own_class)
  );
  wire restarts = start_i && to_weights_q;
  always_ff @(posedge clk)
    if (restarts) opens_batch <= 1'b1;
    else if (round_done) opens_batch <= ends_batch_q[working_q];
    else if (forward) opens_batch <= 1'b0;

  logic [COLUMNS*24-1:0] codes;
  logic [15:0] row_class;
  gm_ram #(
      .WIDTH(COLUMNS * 24 + 16),
      .ADDRESS_BITS(A + 1)
  ) u_rows (
      .clk(clk),
      .write_i(fill),
      .write_address_i({filling_q, fill_address_q}),
      .write_data_i(word),
      .read_address_i({working_q, code_address}),
      .read_data_o({row_class, codes})
  );

  logic sum_valid, overflowed;
  logic [63:0] sum, weight;
  logic [31:0] step;
  gm_perceptron_array #(
      .ADDRESS_BITS(A),
      .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
  ) u_array (
      .clk(clk),
      .rst(rst),
      .forward_i(forward),
      .backward_i(backward),
      .first_i(first),
      .last_i(last),
      .ends_batch_i(ends_batch_q[working_q]),
      .address_i(weight_address),
      .codes_i(codes),
      .step_i(step),
      .sum_valid_o(sum_valid),
      .sum_o(sum),
      .restart_i(restarts),
      .overflowed_o(overflowed),
      .load_i(beat_valid_q && to_weights_q),
      .load_weight_i(beat_q),
      .reading_i(replying_i),
      .index_i(beats_q[A+1:0]),
      .weight_o(weight)
  );

  logic [62:0] loss;
  gm_perceptron_curve #(
      .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
  ) u_curve (
      .clk(clk),
      .rst(rst),
      .load_i(pair_valid && to_curve_q),
      .load_address_i(beats_q[9:1]),
      .load_entry_i(pair),
      .shift_i(packet.shift),
      .row_i(row),
      .step_o(step),
      .is_positive_i(row_class == own_class),
      .sum_valid_i(sum_valid),
      .sum_i(sum),
      .clear_loss_i(restarts || (forward && opens_batch)),
      .loss_o(loss)
  );

  gm_delay #(
      .CYCLES(4),
      .RESETS(1)
  ) u_reply (
      .clk(clk),
      .rst(rst),
      .data_i(read),
      .data_o(entry_valid_o)
  );
  assign entry_o = reads_loss_q ? {overflowed, loss} : weight;
  wire unused = ^{packet, pair, beats_q};
endmodule

`default_nettype wire
