// SPDX-License-Identifier: Apache-2.0
// Puts a kernel's records into words, laid out as gm_adapter_in takes them. A record that is wider
// than a word is read in place, and taken with its last part. word_o follows a step by one cycle.
`default_nettype none

module gm_adapter_out #(
    parameter int WORD_BITS   = 128,
    parameter int RECORD_BITS = 32
) (
    input  wire                    clk,
    input  wire                    restart_i,     // clears the word
    input  wire                    step_i,
    input  wire  [RECORD_BITS-1:0] record_i,
    output logic                   ends_word_o,   // this step does
    output logic                   ends_record_o,
    output logic [  WORD_BITS-1:0] word_o
);
  localparam int WORDS = (RECORD_BITS + WORD_BITS - 1) / WORD_BITS;
  localparam int STEPS = WORDS > 1 ? WORDS : WORD_BITS / RECORD_BITS;
  localparam int STEP_BITS = STEPS > 1 ? $clog2(STEPS) : 1;

  logic [STEP_BITS-1:0] step_q;
  wire is_last = step_q == STEP_BITS'(STEPS - 1);
  assign ends_word_o   = WORDS > 1 || is_last;
  assign ends_record_o = WORDS == 1 || is_last;

  always_ff @(posedge clk) begin
    if (step_i) step_q <= is_last ? '0 : step_q + 1'b1;
    if (restart_i) step_q <= '0;
  end

  generate
    if (WORDS > 1) begin : g_split
      wire [WORDS*WORD_BITS-1:0] words = (WORDS * WORD_BITS)'(record_i);
      always_ff @(posedge clk) begin
        if (step_i) word_o <= words[step_q*WORD_BITS+:WORD_BITS];
        if (restart_i) word_o <= '0;
      end
    end else begin : g_gather
      always_ff @(posedge clk) begin
        for (int slot = 0; slot < STEPS; slot++)
        if (step_i && step_q == STEP_BITS'(slot)) word_o[slot*RECORD_BITS+:RECORD_BITS] <= record_i;
        if (restart_i) word_o <= '0;
      end
    end
  endgenerate
endmodule

`default_nettype wire
