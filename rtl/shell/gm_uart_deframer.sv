// SPDX-License-Identifier: Apache-2.0
// From a line's bytes, at most one a cycle, to the words of frames without their checksums. Words
// come out before they are checked, and the frame's end then says whether they were sound.
`default_nettype none

module gm_uart_deframer (
    input wire clk,
    input wire rst,
    input wire valid_i,
    input wire [7:0] byte_i,

    output logic word_valid_o,
    output logic [31:0] word_o,
    output logic end_o,
    output logic sound_o  // with end_o
);
  // The CRC of any message that ends in its own CRC.
  localparam logic [31:0] RESIDUE = 32'h2144df1c;

  wire is_delimiter = byte_i == 8'(gm_uart_pkg::DELIMITER);
  wire is_escape = byte_i == 8'(gm_uart_pkg::ESCAPE);
  logic escaped_q, plain_valid_q, ends_q;
  logic [7:0] plain_q;
  always_ff @(posedge clk) begin
    if (valid_i) escaped_q <= is_escape;
    plain_q <= byte_i ^ (escaped_q ? 8'(gm_uart_pkg::FLIP) : 8'b0);
    plain_valid_q <= valid_i && !is_delimiter && !is_escape;
    ends_q <= valid_i && is_delimiter;
    if (rst) {escaped_q, plain_valid_q, ends_q} <= '0;
  end

  logic [31:0] crc;
  gm_uart_crc u_crc (
      .clk(clk),
      .restart_i(ends_q || rst),
      .valid_i(plain_valid_q),
      .byte_i(plain_q),
      .crc_o(crc)
  );

  // A word comes out once the next is whole, so the last one never does.
  logic [31:0] newest_q;
  logic [1:0] bytes_q;
  logic has_word_q;
  always_ff @(posedge clk) begin
    if (plain_valid_q) begin
      {newest_q, word_o} <= {plain_q, newest_q, word_o[31:8]};
      bytes_q <= bytes_q + 1'b1;
      has_word_q <= has_word_q || &bytes_q;
    end
    if (ends_q || rst) {bytes_q, has_word_q} <= '0;
    word_valid_o <= plain_valid_q && &bytes_q && has_word_q;
    end_o <= ends_q;
    sound_o <= bytes_q == '0 && crc == RESIDUE;
  end
endmodule

`default_nettype wire
