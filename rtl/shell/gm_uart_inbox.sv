// SPDX-License-Identifier: Apache-2.0
// Turns the payloads of frames, which may be spoilt, lost or repeated, into a stream that has each
// word once and in order. A position counts the stream's words, and wraps. A word is kept if it is
// the next that the stream lacks and there is room, but reaches the kernel only after commit_i.
`default_nettype none

module gm_uart_inbox #(
    parameter int WIDTH = 32,
    parameter int ADDRESS_BITS = 11,
    parameter int POSITION_BITS = 16
) (
    input wire clk,
    input wire rst,

    // At most one of open_i, valid_i and commit_i in a cycle.
    input wire open_i,
    input wire [POSITION_BITS-1:0] position_i,  // of the frame's first word
    input wire valid_i,
    input wire [WIDTH-1:0] word_i,
    input wire commit_i,

    output logic [POSITION_BITS-1:0] received_o,
    output logic [POSITION_BITS-1:0] limit_o,  // there is room for the words before it
    output logic missed_o,  // the last frame ended past received_o

    output logic [WIDTH-1:0] m_axis_tdata,
    output logic m_axis_tvalid,
    input wire m_axis_tready
);
  localparam int A = ADDRESS_BITS;
  localparam int P = POSITION_BITS;

  logic [P-1:0] position_q, written_q;
  logic [1:0] fetched_q;
  logic room;
  wire keeps = valid_i && position_q == written_q && written_q[A:0] != limit_o[A:0];
  // The next word to fetch is a whole buffer before the limit.
  wire fetches = room && received_o[A:0] != {!limit_o[A], limit_o[A-1:0]};
  wire [P-1:0] lead = written_q - position_q;

  always_ff @(posedge clk) begin
    if (open_i) {position_q, written_q} <= {position_i, received_o};
    if (valid_i) position_q <= position_q + 1'b1;
    if (keeps) written_q <= written_q + 1'b1;
    if (commit_i) {received_o, missed_o} <= {written_q, lead[P-1]};
    if (fetches) limit_o <= limit_o + 1'b1;
    fetched_q <= {fetched_q[0], fetches};
    if (rst) begin
      {written_q, received_o, missed_o, fetched_q} <= '0;
      limit_o <= P'(1 << A);
    end
  end

  logic [WIDTH-1:0] word;
  gm_ram #(
      .WIDTH(WIDTH),
      .ADDRESS_BITS(A)
  ) u_words (
      .clk(clk),
      .write_i(keeps),
      .write_address_i(written_q[A-1:0]),
      .write_data_i(word_i),
      .read_address_i(limit_o[A-1:0]),
      .read_data_o(word)
  );
  gm_fifo #(
      .WIDTH(WIDTH),
      .ADDRESS_BITS(3),
      .SLACK(3)
  ) u_fetched (
      .clk(clk),
      .rst(rst),
      .push_i(fetched_q[1]),
      .data_i(word),
      .room_o(room),
      .out_valid_o(m_axis_tvalid),
      .out_ready_i(m_axis_tready),
      .out_data_o(m_axis_tdata)
  );

`ifdef FORMAL
  // The stream is all zeros but for a one at any position. Spoilt frames hold anything.
  // The proof follows it into the queue, which has its own.
  (* anyconst *) logic [P-1:0] f_marked;
  logic f_started_q = 1'b0, f_sound_q;
  logic [P-1:0] f_position_q, f_delivered_q;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_position_q <= open_i ? position_i : f_position_q + valid_i;
    f_sound_q <= !rst && (open_i || (f_sound_q && !(valid_i && word_i[0] != (f_position_q == f_marked))));
    f_delivered_q <= rst ? '0 : f_delivered_q + fetched_q[1];
  end
  always_comb
    if (f_started_q && !rst) begin
      one_at_a_time : assume (2'(open_i) + 2'(valid_i) + 2'(commit_i) <= 2'd1);
      if (commit_i) commits_only_sound_frames : assume (f_sound_q);
      if (fetched_q[1]) each_word_once_in_order : assert (word[0] == (f_delivered_q == f_marked));
      delivers : cover (m_axis_tvalid && m_axis_tready && m_axis_tdata[0] && missed_o);
    end
`endif
endmodule

`default_nettype wire
