// SPDX-License-Identifier: Apache-2.0
// The CRC-32 of Ethernet and zlib, a byte a cycle.
`default_nettype none

module gm_uart_crc (
    input  wire         clk,
    input  wire         restart_i,
    input  wire         valid_i,
    input  wire  [ 7:0] byte_i,
    output logic [31:0] crc_o
);
  localparam logic [31:0] POLYNOMIAL = 32'hedb88320;

  function automatic logic [31:0] after_8_bits(input logic [31:0] remainder);
    after_8_bits = remainder;
    for (int step = 0; step < 8; step = step + 1)
      after_8_bits = (after_8_bits >> 1) ^ (POLYNOMIAL & {32{after_8_bits[0]}});
  endfunction

  always_ff @(posedge clk)
    if (restart_i) crc_o <= '0;
    else if (valid_i) crc_o <= ~after_8_bits(~crc_o ^ 32'(byte_i));
endmodule

`default_nettype wire
