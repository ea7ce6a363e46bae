// SPDX-License-Identifier: Apache-2.0
// One lane of the array: TILE x TILE multipliers, and the sums of a tile for one row, or for two in
// the paired formats. A paired slot holds the low row's code in its low byte and the high row's in
// its high byte. Both go through one multiplier, and their dot products come out side by side:
//
//   8 bits by 8:   operand = high * 2^18 + low     |low's dot product| < 2^17
//   4 bits by 16:  operand = high * 2^22 + low     |low's dot product| < 2^21
//
// A negative low product borrows one from the high one, which its accumulator adds back.
// Without PAIRS_ROWS, there is only the low row.
// Times are those of gm_timing_pkg.
`default_nettype none

module gm_lane #(
    parameter int PAIRS_ROWS = 1,
    parameter int DSP48E2_CASCADE = 0,
    parameter int ECP5_MULTIPLIERS = 0,
    parameter int LOW_NORM_BITS  = 44,
    parameter int HIGH_NORM_BITS = 24
) (
    input wire clk,
    input wire paired_i,
    input wire nibbles_i,

    input wire [gm_protocol_pkg::TILE*16-1:0] slots_i,  // CODES_READ
    // [output][column], at OPERANDS
    input wire [gm_protocol_pkg::TILE*gm_protocol_pkg::TILE*16-1:0] weights_i,

    // TERMS - 1
    input wire add_i,
    input wire first_i,
    input wire shift_i,

    // TERMS
    input wire in_norm_i,
    input wire [gm_protocol_pkg::TILE*gm_protocol_pkg::SUM_BITS-1:0] biases_i,

    // SUMS
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::SUM_BITS-1:0] low_sums_o,
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::PAIRED_SUM_BITS-1:0] high_sums_o,
    output logic [LOW_NORM_BITS-1:0] low_norm_o,
    output logic [HIGH_NORM_BITS-1:0] high_norm_o
);
  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int LOW_BITS = gm_protocol_pkg::SUM_BITS;
  localparam int HIGH_BITS = gm_protocol_pkg::PAIRED_SUM_BITS;
  localparam int OPERAND_BITS = PAIRS_ROWS != 0 ? 27 : 16;
  localparam int DOT_BITS = PAIRS_ROWS != 0 ? 44 : 35;

  logic [TILE*OPERAND_BITS-1:0] operands_q;
  logic [TILE*16-1:0] low_codes_q;
  logic [TILE*4-1:0] high_nibbles_q;  // only K-means has a norm, and it pairs only 4-bit rows

  genvar column, out;
  generate
    for (column = 0; column < TILE; column = column + 1) begin : g_column
      wire [15:0] slot = slots_i[column*16+:16];
      wire [15:0] low = paired_i ? {{8{slot[7]}}, slot[7:0]} : slot;
      wire [8:0] high_less_sign = {slot[15], slot[15:8]} - {8'b0, slot[7]};
      wire [8:0] top = !paired_i ? {9{slot[15]}} :
                       nibbles_i ? {high_less_sign[4:0], {4{slot[7]}}} : high_less_sign;
      always_ff @(posedge clk) begin
        operands_q[column*OPERAND_BITS+:OPERAND_BITS] <= OPERAND_BITS'({top, {2{low[15]}}, low});
        low_codes_q[column*16+:16] <= low;
        high_nibbles_q[column*4+:4] <= slot[11:8];
      end
    end

    for (out = 0; out < TILE; out = out + 1) begin : g_output
      logic [DOT_BITS-1:0] both;
      logic [34:0] low_q;
      gm_dot #(
          .CODE_BITS(OPERAND_BITS),
          .SUM_BITS(DOT_BITS),
          .DSP48E2_CASCADE(DSP48E2_CASCADE),
          .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
      ) u_dot (
          .clk(clk),
          .codes_i(operands_q),
          .weights_i(weights_i[out*TILE*16+:TILE*16]),
          .sum_o(both)
      );
      always_ff @(posedge clk)
        low_q <= !paired_i || PAIRS_ROWS == 0 ? both[34:0] :
                 nibbles_i ? {{13{both[21]}}, both[21:0]} : {{17{both[17]}}, both[17:0]};

      gm_accumulator #(
          .WIDTH(LOW_BITS)
      ) u_low (
          .clk(clk),
          .add_i(add_i),
          .first_i(first_i),
          .shift_i(shift_i),
          .start_i(biases_i[out*LOW_BITS+:LOW_BITS]),
          .term_i({{(LOW_BITS - 35) {low_q[34]}}, low_q}),
          .carry_i(1'b0),
          .sum_o(low_sums_o[out*LOW_BITS+:LOW_BITS])
      );

      if (PAIRS_ROWS != 0) begin : g_high
        logic [21:0] high_q;
        logic borrow_q;
        always_ff @(posedge clk) begin
          high_q   <= nibbles_i ? both[43:22] : both[39:18];
          borrow_q <= nibbles_i ? both[21] : both[17];
        end
        gm_accumulator #(
            .WIDTH(HIGH_BITS),
            .SHIFTS(0)
        ) u_high (
            .clk(clk),
            .add_i(add_i),
            .first_i(first_i),
            .shift_i(1'b0),
            .start_i(biases_i[out*LOW_BITS+:HIGH_BITS]),
            .term_i({{(HIGH_BITS - 22) {high_q[21]}}, high_q}),
            .carry_i(borrow_q),
            .sum_o(high_sums_o[out*HIGH_BITS+:HIGH_BITS])
        );
      end
    end

    if (PAIRS_ROWS != 0) begin : g_high_norm
      gm_norm #(
          .CODE_BITS(4),
          .NORM_BITS(HIGH_NORM_BITS),
          .SHIFTS(0)
      ) u_norm (
          .clk(clk),
          .codes_i(high_nibbles_q),
          .add_i(add_i),
          .first_i(first_i),
          .shift_i(1'b0),
          .in_norm_i(in_norm_i),
          .norm_o(high_norm_o)
      );
    end else begin : g_one_row
      wire unused = ^high_nibbles_q;
      assign high_sums_o = '0;
      assign high_norm_o = '0;
    end
  endgenerate

  gm_norm #(
      .CODE_BITS(16),
      .NORM_BITS(LOW_NORM_BITS)
  ) u_low_norm (
      .clk(clk),
      .codes_i(low_codes_q),
      .add_i(add_i),
      .first_i(first_i),
      .shift_i(shift_i),
      .in_norm_i(in_norm_i),
      .norm_o(low_norm_o)
  );
endmodule

`default_nettype wire
