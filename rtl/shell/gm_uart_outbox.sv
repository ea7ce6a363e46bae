// SPDX-License-Identifier: Apache-2.0
// Keeps the kernel's output until the host has received it, and offers it for sending, again from
// there after rewind_i. Positions are those of gm_uart_inbox. valid_o drops for two cycles whenever
// the position moves.
`default_nettype none

module gm_uart_outbox #(
    parameter int WIDTH = 32,
    parameter int ADDRESS_BITS = 11,
    parameter int POSITION_BITS = 16
) (
    input wire clk,
    input wire rst,

    input wire [WIDTH-1:0] s_axis_tdata,
    input wire s_axis_tvalid,
    output logic s_axis_tready,

    input wire heard_i,  // the host has sent these two
    input wire [POSITION_BITS-1:0] received_i,
    input wire [POSITION_BITS-1:0] limit_i,
    input wire rewind_i,

    output logic valid_o,
    input wire take_i,
    output logic [POSITION_BITS-1:0] position_o,
    output logic [WIDTH-1:0] word_o
);
  localparam int A = ADDRESS_BITS;
  localparam int P = POSITION_BITS;

  logic [P-1:0] written_q, received_q, limit_q;
  logic soon_q;
  wire writes = s_axis_tvalid && s_axis_tready;
  wire [A:0] held = written_q[A:0] - received_q[A:0];

  always_ff @(posedge clk) begin
    if (writes) written_q <= written_q + 1'b1;
    if (heard_i) {received_q, limit_q} <= {received_i, limit_i};
    // It is a cycle late, so it leaves one place free.
    s_axis_tready <= !held[A] && !(&held[A-1:0]);
    {valid_o, soon_q} <= {soon_q, position_o != written_q && position_o != limit_q};
    if (rewind_i || take_i) begin
      position_o <= rewind_i ? received_q : position_o + 1'b1;
      {valid_o, soon_q} <= '0;
    end
    if (rst) {written_q, received_q, limit_q, position_o, s_axis_tready, valid_o, soon_q} <= '0;
  end

  gm_ram #(
      .WIDTH(WIDTH),
      .ADDRESS_BITS(A)
  ) u_words (
      .clk(clk),
      .write_i(writes),
      .write_address_i(written_q[A-1:0]),
      .write_data_i(s_axis_tdata),
      .read_address_i(position_o[A-1:0]),
      .read_data_o(word_o)
  );

`ifdef FORMAL
  // The stream is all zeros but for a one at any position. The host may miss any word, keeps one
  // only where it is the next that it lacks, and says so at any later time.
  (* anyconst *) logic [P-1:0] f_marked;
  (* anyseq *) logic f_arrives;
  logic f_started_q = 1'b0;
  logic [P-1:0] f_written_q, f_kept_q;
  wire f_keeps = take_i && f_arrives && position_o == f_kept_q;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_written_q <= rst ? '0 : f_written_q + writes;
    f_kept_q <= rst ? '0 : f_kept_q + f_keeps;
  end
  always_comb
    if (f_started_q && !rst) begin
      marks_one_word : assume (s_axis_tdata[0] == (f_written_q == f_marked));
      if (take_i) takes_what_is_offered : assume (valid_o);
      if (heard_i) tells_the_truth : assume (P'(received_i - received_q) <= P'(f_kept_q - received_q));
      if (f_keeps) each_word_once_in_order : assert (word_o[0] == (f_kept_q == f_marked));
      delivers : cover (f_keeps && word_o[0] && received_q != '0);
    end
`endif
endmodule

`default_nettype wire
