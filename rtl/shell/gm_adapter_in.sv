// SPDX-License-Identifier: Apache-2.0
// Cuts words into a kernel's records. A word holds as many whole records as fit, from the lowest
// bits up, or else a record takes whole words. One step a cycle, and one cycle of latency.
`default_nettype none

module gm_adapter_in #(
    parameter int WORD_BITS   = 128,
    parameter int RECORD_BITS = 32
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    restart_i,      // the next step is at the start of a word
    input  wire                    step_i,         // only while free_o is high
    input  wire  [  WORD_BITS-1:0] word_i,
    output logic                   free_o,
    output logic                   ends_word_o,    // this step does
    output logic                   ends_record_o,
    output logic [RECORD_BITS-1:0] m_axis_tdata,
    output logic                   m_axis_tvalid,
    input  wire                    m_axis_tready
);
  localparam int WORDS = (RECORD_BITS + WORD_BITS - 1) / WORD_BITS;
  localparam int STEPS = WORDS > 1 ? WORDS : WORD_BITS / RECORD_BITS;
  localparam int STEP_BITS = STEPS > 1 ? $clog2(STEPS) : 1;

  logic [STEP_BITS-1:0] step_q;
  wire is_last = step_q == STEP_BITS'(STEPS - 1);
  assign ends_word_o = WORDS > 1 || is_last;
  assign ends_record_o = WORDS == 1 || is_last;
  assign free_o = !m_axis_tvalid || m_axis_tready;

  always_ff @(posedge clk) begin
    if (step_i) step_q <= is_last ? '0 : step_q + 1'b1;
    if (restart_i) step_q <= '0;
    m_axis_tvalid <= !rst && (step_i ? ends_record_o : !free_o);
  end

  generate
    if (WORDS > 1) begin : g_gather
      logic [WORDS*WORD_BITS-1:0] words_q;
      always_ff @(posedge clk) if (step_i) words_q <= {word_i, words_q[WORDS*WORD_BITS-1:WORD_BITS]};
      assign m_axis_tdata = words_q[RECORD_BITS-1:0];
    end else begin : g_split
      always_ff @(posedge clk) if (step_i) m_axis_tdata <= word_i[step_q*RECORD_BITS+:RECORD_BITS];
    end
  endgenerate
endmodule

`default_nettype wire
