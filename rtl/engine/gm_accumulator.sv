// SPDX-License-Identifier: Apache-2.0
// A running sum: one term a cycle, one cycle of latency. The three controls come a cycle before their
// term, so that each sum has copies of them close to its adder.
`default_nettype none

module gm_accumulator #(
    parameter int WIDTH = 48,
    parameter int SHIFTS = 1  // 0 ignores shift_i
) (
    input  wire              clk,
    input  wire              add_i,
    input  wire              first_i,  // start from start_i
    input  wire              shift_i,  // first raise the sum by one half of an operand
    input  wire  [WIDTH-1:0] start_i,
    input  wire  [WIDTH-1:0] term_i,
    input  wire              carry_i,
    output logic [WIDTH-1:0] sum_o
);
  (* keep *) logic add_q, first_q, shift_q;
  (* keep *) always_ff @(posedge clk) {add_q, first_q, shift_q} <= {add_i, first_i, shift_i};

  wire [WIDTH-1:0] so_far = first_q ? start_i :
                            SHIFTS != 0 && shift_q ? sum_o << gm_protocol_pkg::HALF_SHIFT : sum_o;

  // term + so_far + carry. Taking away the complement keeps the term on the carry chain's direct
  // input, so the choice above shares a LUT with the adder; the extra low bit brings the carry in.
  always_ff @(posedge clk) if (add_q) sum_o <= WIDTH'(({term_i, carry_i} - {~so_far, 1'b1}) >> 1);
endmodule

`default_nettype wire
