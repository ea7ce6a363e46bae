// SPDX-License-Identifier: Apache-2.0
// gm_uart_shell above the line's bits: it reads the host's frames and sends its own.
// It has no timer. It answers every sound frame, and the host decides when to try again.
`default_nettype none

module gm_uart_session (
    input wire clk,
    input wire rst,

    input wire received_i,
    input wire [7:0] received_byte_i,
    output logic send_valid_o,
    input wire send_ready_i,
    output logic [7:0] send_byte_o,

    output logic kernel_rst_o,
    output logic [31:0] m_axis_tdata,
    output logic m_axis_tvalid,
    input wire m_axis_tready,
    input wire [31:0] s_axis_tdata,
    input wire s_axis_tvalid,
    output logic s_axis_tready
);
  localparam int HEADER = gm_uart_pkg::HEADER_WORDS;
  localparam int WINDOW_BITS = $clog2(gm_uart_pkg::WINDOW_WORDS);
  localparam int REPLY_BITS = $clog2(gm_uart_pkg::REPLY_WORDS);

  logic word_valid, frame_end, sound;
  logic [31:0] word;
  gm_uart_deframer u_deframer (
      .clk(clk),
      .rst(rst),
      .valid_i(received_i),
      .byte_i(received_byte_i),
      .word_valid_o(word_valid),
      .word_o(word),
      .end_o(frame_end),
      .sound_o(sound)
  );

  // One-hot, here and below: the next word of the header, or at the top the payload.
  logic [HEADER:0] reading_q;
  logic [15:0] host_received_q, host_limit_q;
  logic [7:0] frame_attempt_q, attempt_q;
  logic [31:0] frame_session_q, session_q;
  logic opens_q, echoed_q, is_ours_q, heard_q, commit_q, restart_q;
  wire from_host = frame_end && sound && reading_q[HEADER] && !echoed_q;
  always_ff @(posedge clk) begin
    if (word_valid && !reading_q[HEADER]) reading_q <= reading_q << 1;
    if (frame_end || rst) reading_q <= (HEADER + 1)'(1);
    if (word_valid && reading_q[0]) host_received_q <= word[31:16];
    if (word_valid && reading_q[1]) begin
      {host_limit_q, frame_attempt_q} <= {word[31:16], word[7:0]};
      opens_q  <= word[8+$clog2(gm_uart_pkg::FLAG_OPENS)];
      echoed_q <= word[8+$clog2(gm_uart_pkg::FLAG_FROM_BOARD)];
    end
    if (word_valid && reading_q[2]) {frame_session_q, is_ours_q} <= {word, word == session_q};
    heard_q <= from_host;
    commit_q <= from_host && is_ours_q;
    restart_q <= from_host && !is_ours_q && opens_q;
    if (commit_q || restart_q) {session_q, attempt_q} <= {frame_session_q, frame_attempt_q};
    if (rst) {session_q, attempt_q} <= '0;
  end

  // Long enough to empty a kernel's pipelines.
  logic [6:0] since_restart_q;
  logic clear_q;
  always_ff @(posedge clk) begin
    since_restart_q <= rst || restart_q ? '0 : since_restart_q + 7'(!since_restart_q[6]);
    kernel_rst_o <= rst || restart_q || !since_restart_q[6];
    clear_q <= rst || restart_q || kernel_rst_o;
  end

  logic [15:0] received, limit;
  logic missed;
  gm_uart_inbox #(
      .ADDRESS_BITS(WINDOW_BITS)
  ) u_inbox (
      .clk(clk),
      .rst(clear_q),
      .open_i(word_valid && reading_q[0]),
      .position_i(word[15:0]),
      .valid_i(word_valid && reading_q[HEADER]),
      .word_i(word),
      .commit_i(commit_q),
      .received_o(received),
      .limit_o(limit),
      .missed_o(missed),
      .m_axis_tdata(m_axis_tdata),
      .m_axis_tvalid(m_axis_tvalid),
      .m_axis_tready(m_axis_tready)
  );

  logic [HEADER:0] sending_q;
  logic [REPLY_BITS:0] reply_words_q;
  logic [7:0] sent_attempt_q;
  logic [15:0] position;
  logic [31:0] reply;
  logic due_q, quarter_q, has_reply, word_ready;
  wire starts = sending_q == '0 && (due_q || has_reply);
  wire offers_reply = sending_q[HEADER] && has_reply && !reply_words_q[REPLY_BITS];
  wire offers = sending_q[HEADER-1:0] != '0 || offers_reply;
  gm_uart_outbox #(
      .ADDRESS_BITS(WINDOW_BITS)
  ) u_outbox (
      .clk(clk),
      .rst(clear_q),
      .s_axis_tdata(s_axis_tdata),
      .s_axis_tvalid(s_axis_tvalid),
      .s_axis_tready(s_axis_tready),
      .heard_i(commit_q),
      .received_i(host_received_q),
      .limit_i(host_limit_q),
      .rewind_i(starts && sent_attempt_q != attempt_q),
      .valid_o(has_reply),
      .take_i(offers_reply && word_ready),
      .position_o(position),
      .word_o(reply)
  );

  // A frame is also due after a restart, and whenever the kernel frees a quarter of the inbox.
  always_ff @(posedge clk) begin
    quarter_q <= limit[WINDOW_BITS-2];
    due_q <= (due_q && !starts) || heard_q || quarter_q != limit[WINDOW_BITS-2] || clear_q;
    if (word_ready && !offers_reply) sending_q <= sending_q << 1;
    if (word_ready && offers_reply) reply_words_q <= reply_words_q + 1'b1;
    if (starts) begin
      sending_q <= (HEADER + 1)'(1);
      reply_words_q <= '0;
      sent_attempt_q <= attempt_q;
    end
    if (clear_q) {sending_q, sent_attempt_q} <= '0;
  end

  wire [7:0] flags = 8'(gm_uart_pkg::FLAG_FROM_BOARD) | (missed ? 8'(gm_uart_pkg::FLAG_MISSED) : 8'b0);
  gm_uart_framer u_framer (
      .clk(clk),
      .rst(clear_q),
      .word_valid_i(offers),
      .word_ready_o(word_ready),
      .word_i(sending_q[0] ? {received, position} : sending_q[1] ? {limit, flags, sent_attempt_q} :
              sending_q[2] ? session_q : reply),
      .valid_o(send_valid_o),
      .ready_i(send_ready_i),
      .byte_o(send_byte_o)
  );
endmodule

`default_nettype wire
