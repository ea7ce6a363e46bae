// SPDX-License-Identifier: Apache-2.0
// From words to a line's bytes, with delimiters, escapes and the checksum. A frame starts with a
// word, and ends at the first cycle in which word_ready_o finds none.
`default_nettype none

module gm_uart_framer (
    input wire clk,
    input wire rst,

    input wire word_valid_i,
    output logic word_ready_o,
    input wire [31:0] word_i,

    output logic valid_o,
    input wire ready_i,
    output logic [7:0] byte_o
);
  localparam logic [7:0] DELIMITER = 8'(gm_uart_pkg::DELIMITER);
  localparam logic [7:0] ESCAPE = 8'(gm_uart_pkg::ESCAPE);

  logic [31:0] word_q, crc;
  logic [3:0] unsent_q;  // a bit for each byte of word_q
  logic in_frame_q, closing_q, escaped_q;
  wire sends = !valid_o && unsent_q[0];
  wire escapes = !escaped_q && (word_q[7:0] == DELIMITER || word_q[7:0] == ESCAPE);
  assign word_ready_o = !valid_o && !unsent_q[0] && !closing_q;

  gm_uart_crc u_crc (
      .clk(clk),
      .restart_i(!in_frame_q),
      .valid_i(sends && !escaped_q),
      .byte_i(word_q[7:0]),
      .crc_o(crc)
  );

  always_ff @(posedge clk) begin
    if (valid_o) begin
      valid_o <= !ready_i;
    end else if (sends) begin
      valid_o <= 1'b1;
      byte_o <= escapes ? ESCAPE : word_q[7:0] ^ (escaped_q ? 8'(gm_uart_pkg::FLIP) : 8'b0);
      escaped_q <= escapes;
      if (!escapes) {word_q, unsent_q} <= {word_q >> 8, unsent_q >> 1};
    end else begin
      valid_o <= closing_q || (word_valid_i && !in_frame_q);
      byte_o <= DELIMITER;
      word_q <= word_valid_i ? word_i : crc;
      unsent_q <= {4{!closing_q && (word_valid_i || in_frame_q)}};
      closing_q <= !closing_q && !word_valid_i && in_frame_q;
      in_frame_q <= !closing_q && word_valid_i;
    end
    if (rst) {valid_o, unsent_q, in_frame_q, closing_q, escaped_q} <= '0;
  end

`ifdef FORMAL
  logic f_started_q = 1'b0;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    if (f_started_q && $past(f_started_q && valid_o && !ready_i && !rst))
      holds_still : assert (valid_o && byte_o == $past(byte_o));
    if (f_started_q && $past(f_started_q && sends))
      delimits_only_frames : assert (byte_o != DELIMITER);
    if (f_started_q) escapes_a_byte : cover (valid_o && ready_i && escaped_q);
  end
`endif
endmodule

`default_nettype wire
