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
  localparam logic [BURST_BITS:0] LINE = {1'b1, BURST_BITS'(0)};

  logic [SIZE_BITS-1:0] left_q;
  logic [BURST_BITS:0] to_line_q;
  logic last_q;

  wire fits = left_q[SIZE_BITS-1:BURST_BITS+1] == '0 && left_q[BURST_BITS:0] <= to_line_q;
  assign span_ready_o = !busy_o || (take_i && last_q);

  always_ff @(posedge clk) begin
    size_o  <= fits ? left_q[BURST_BITS:0] : to_line_q;
    last_q  <= fits;
    valid_o <= busy_o && !take_i;
    if (span_ready_o) begin
      busy_o <= span_valid_i;
      address_o <= span_address_i;
      left_q <= span_size_i;
      to_line_q <= LINE - {1'b0, span_address_i[BURST_BITS-1:0]};
    end else if (take_i) begin
      address_o <= {address_o[ADDRESS_BITS-1:BURST_BITS] + 1'b1, BURST_BITS'(0)};
      left_q <= left_q - SIZE_BITS'(size_o);
      to_line_q <= LINE;
    end
    if (rst) begin
      busy_o  <= 1'b0;
      valid_o <= 1'b0;
    end
  end

`ifdef FORMAL
  logic f_started_q = 1'b0, f_waited_q;
  logic [ADDRESS_BITS-1:0] f_address_q;
  logic [SIZE_BITS-1:0] f_left_q;
  wire f_loads = span_valid_i && span_ready_o;
  wire [SIZE_BITS-1:0] f_left = f_left_q - (take_i ? size_o : '0);
  wire [BURST_BITS+1:0] f_end = address_o[BURST_BITS-1:0] + size_o;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_waited_q <= busy_o && !valid_o && !rst;
    f_left_q <= rst ? '0 : f_loads ? span_size_i : f_left;
    f_address_q <= f_loads ? span_address_i : f_address_q + (take_i ? size_o : '0);
  end
  always_comb
    if (f_started_q && !rst) begin
      if (span_valid_i) has_a_size : assume (span_size_i != 0);
      if (take_i) takes_an_offer : assume (valid_o);
      knows_when_it_is_busy : assert (busy_o == (f_left_q != 0));
      ready_once_done : assert (span_ready_o == (f_left == 0));
      if (f_waited_q) offers_soon : assert (valid_o);
      if (valid_o) begin
        goes_on_from_the_last : assert (address_o == f_address_q);
        stays_in_the_span : assert (size_o != 0 && size_o <= f_left_q);
        crosses_no_line : assert (f_end <= 1 << BURST_BITS);
        is_as_long_as_can_be : assert (f_end == 1 << BURST_BITS || size_o == f_left_q);
      end
      joins_spans : cover (take_i && f_loads);
    end
`endif
endmodule

`default_nettype wire
