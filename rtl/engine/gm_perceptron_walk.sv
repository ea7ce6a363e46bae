// SPDX-License-Identifier: Apache-2.0
// Walks a round of the perceptron's training, a word a cycle. For each output:
//
//   forward:   for each row, for each word      then a wait, until the last row's step is stored
//   backward:  for each word, for each row      then a wait, until the last weights are stored
//
// first_o and last_o mark the ends of the inner loop.
`default_nettype none

module gm_perceptron_walk #(
    parameter int ADDRESS_BITS = 11
) (
    input wire clk,
    input wire rst,
    input wire [ADDRESS_BITS-1:0] words_less_1_i,
    input wire [ADDRESS_BITS-1:0] outputs_less_1_i,
    input wire [15:0] first_class_i,

    input wire round_ready_i,
    input wire [$clog2(gm_protocol_pkg::ROUND_ROWS)-1:0] rows_less_1_i,
    output logic round_done_o,

    output logic forward_o,
    output logic backward_o,
    output logic first_o,
    output logic last_o,
    output logic [$clog2(gm_protocol_pkg::ROUND_ROWS)-1:0] row_o,
    output logic [ADDRESS_BITS-1:0] code_address_o,
    output logic [ADDRESS_BITS-1:0] weight_address_o,
    output logic [15:0] class_o
);
  localparam int A = ADDRESS_BITS;
  localparam int ROW_BITS = $clog2(gm_protocol_pkg::ROUND_ROWS);
  localparam int FORWARD_WAIT = gm_timing_pkg::STEP_STORED - 1;
  localparam int BACKWARD_WAIT = gm_timing_pkg::WEIGHTS_STORED - 1;

  // A one moves along each of these during its wait.
  logic [FORWARD_WAIT-1:0] after_forward_q;
  logic [BACKWARD_WAIT-1:0] after_backward_q;
  logic idle_q, last_word_q, last_row_q, last_output_q, one_word_q, one_row_q;
  logic [A-1:0] word_q, words_q, words_less_2_q, output_q, base_q;
  logic [ROW_BITS-1:0] rows_less_2_q;

  wire walking = forward_o || backward_o;
  wire ends = last_word_q && last_row_q;
  wire next_word = forward_o || last_row_q;
  wire next_row = backward_o || last_word_q;
  assign last_o = forward_o ? last_word_q : last_row_q;

  // The round is let go early in the last wait, so that the next is known before that wait ends.
  logic begins_q;
  always_ff @(posedge clk) begin
    round_done_o <= after_backward_q[0] && last_output_q;
    begins_q <= idle_q && round_ready_i && !begins_q;
    idle_q <= idle_q ? !begins_q : after_backward_q[BACKWARD_WAIT-3] && last_output_q;
    after_forward_q <= {after_forward_q[FORWARD_WAIT-2:0], forward_o && ends};
    after_backward_q <= {after_backward_q[BACKWARD_WAIT-2:0], backward_o && ends};
    forward_o <= forward_o ? !ends : begins_q || (after_backward_q[BACKWARD_WAIT-1] && !idle_q);
    backward_o <= backward_o ? !ends : after_forward_q[FORWARD_WAIT-1];
    if (rst) begin
      idle_q <= 1'b1;
      {round_done_o, begins_q, after_forward_q, after_backward_q, forward_o, backward_o} <= '0;
    end
  end

  always_ff @(posedge clk) begin
    words_q <= words_less_1_i + 1'b1;
    words_less_2_q <= words_less_1_i - 1'b1;
    one_word_q <= words_less_1_i == '0;
    rows_less_2_q <= rows_less_1_i - 1'b1;
    one_row_q <= rows_less_1_i == '0;
    if (forward_o) last_output_q <= output_q == outputs_less_1_i;
    if (after_backward_q[0]) begin
      output_q <= output_q + 1'b1;
      base_q <= base_q + words_q;
      class_o <= class_o + 1'b1;
    end
    if (idle_q) {output_q, base_q, class_o} <= {{(2 * A) {1'b0}}, first_class_i};

    first_o <= !walking || last_o;
    if (!walking || (next_word && last_word_q)) begin
      word_q <= '0;
      weight_address_o <= base_q;
      last_word_q <= one_word_q;
    end else if (next_word) begin
      word_q <= word_q + 1'b1;
      weight_address_o <= weight_address_o + 1'b1;
      last_word_q <= word_q == words_less_2_q;
    end
    if (!walking || (next_row && last_row_q)) begin
      row_o <= '0;
      last_row_q <= one_row_q;
    end else if (next_row) begin
      row_o <= row_o + 1'b1;
      last_row_q <= row_o == rows_less_2_q;
    end
    code_address_o <= !walking ? '0 : (backward_o && last_row_q ? word_q : code_address_o) +
                                      (backward_o && !last_row_q ? words_q : A'(1));
  end
endmodule

`default_nettype wire
