// SPDX-License-Identifier: Apache-2.0
// Cuts a span of memory into bursts that cross no multiple of 2^BURST_BITS blocks. Everything here
// counts in blocks. It offers a burst every second cycle, from one span to the next too.
`default_nettype none

module gm_dma_splitter #(
    parameter int ADDRESS_BITS = 58,
    parameter int SIZE_BITS = 26,
    parameter int BURST_BITS = 4
) (
    input wire clk,
    input wire rst,

    input  wire                     span_valid_i,
    output logic                    span_ready_o,
    input  wire  [ADDRESS_BITS-1:0] span_address_i,
    input  wire  [   SIZE_BITS-1:0] span_size_i,     // not 0

    output logic                    valid_o,
    input  wire                     take_i,     // only while valid_o is high
    output logic [ADDRESS_BITS-1:0] address_o,
    output logic [    BURST_BITS:0] size_o,
    output logic                    busy_o
);
  logic [SIZE_BITS-1:0] left_q;
  logic last_q;

  wire [BURST_BITS:0] to_line = {1'b1, BURST_BITS'(0)} - {1'b0, address_o[BURST_BITS-1:0]};
  wire fits = left_q[SIZE_BITS-1:BURST_BITS+1] == '0 && left_q[BURST_BITS:0] <= to_line;
  assign span_ready_o = !busy_o || (take_i && last_q);

  always_ff @(posedge clk) begin
    size_o  <= fits ? left_q[BURST_BITS:0] : to_line;
    last_q  <= fits;
    valid_o <= busy_o && !take_i;
    if (span_ready_o) begin
      busy_o <= span_valid_i;
      address_o <= span_address_i;
      left_q <= span_size_i;
    end else if (take_i) begin
      address_o <= {address_o[ADDRESS_BITS-1:BURST_BITS] + 1'b1, BURST_BITS'(0)};
      left_q <= left_q - SIZE_BITS'(size_o);
    end
    if (rst) begin
      busy_o  <= 1'b0;
      valid_o <= 1'b0;
    end
  end
endmodule

`default_nettype wire
