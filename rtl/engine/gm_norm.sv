// SPDX-License-Identifier: Apache-2.0
// Adds up the magnitudes of a row's codes, for the K-means error bound.
// Code c arrives at OPERANDS + c, in_norm_i at TERMS, a cycle after the other controls, and
// the norm is ready at SUMS.
`default_nettype none

module gm_norm #(
    parameter int CODE_BITS = 16,
    parameter int NORM_BITS = 44,
    parameter int SHIFTS = 1
) (
    input  wire                                        clk,
    input  wire  [gm_protocol_pkg::TILE*CODE_BITS-1:0] codes_i,
    input  wire                                        add_i,
    input  wire                                        first_i,
    input  wire                                        shift_i,
    input  wire                                        in_norm_i,
    output logic [                      NORM_BITS-1:0] norm_o
);
  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int WORD_BITS = CODE_BITS + $clog2(TILE);

  wire [WORD_BITS-1:0] so_far[0:TILE];
  assign so_far[0] = '0;

  genvar column;
  generate
    for (column = 0; column < TILE; column = column + 1) begin : g_column
      wire negative = codes_i[(column+1)*CODE_BITS-1];
      wire [CODE_BITS-1:0] flipped = codes_i[column*CODE_BITS+:CODE_BITS] ^ {CODE_BITS{negative}};
      logic [WORD_BITS-1:0] total_q;
      assign so_far[column+1] = total_q;
      // so_far + flipped + negative, in the form that gm_accumulator explains.
      always_ff @(posedge clk)
        total_q <= WORD_BITS'(({so_far[column], negative} - {~(WORD_BITS'(flipped)), 1'b1}) >> 1);
    end
  endgenerate

  logic [WORD_BITS-1:0] word_total;
  gm_delay #(
      .WIDTH (WORD_BITS),
      .CYCLES(gm_timing_pkg::TERMS - gm_timing_pkg::OPERANDS - TILE)
  ) u_total (
      .clk(clk),
      .rst(1'b0),
      .data_i(so_far[TILE]),
      .data_o(word_total)
  );

  gm_accumulator #(
      .WIDTH(NORM_BITS),
      .SHIFTS(SHIFTS)
  ) u_norm (
      .clk(clk),
      .add_i(add_i),
      .first_i(first_i),
      .shift_i(shift_i),
      .start_i({NORM_BITS{1'b0}}),
      .term_i(in_norm_i ? NORM_BITS'(word_total) : {NORM_BITS{1'b0}}),
      .carry_i(1'b0),
      .sum_o(norm_o)
  );
endmodule

`default_nettype wire
