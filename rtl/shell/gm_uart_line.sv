// SPDX-License-Identifier: Apache-2.0
// Bytes to and from a serial line: 8 data bits, no parity, one stop bit. A byte whose stop bit is
// low is dropped.
`default_nettype none

module gm_uart_line #(
    parameter int BIT_CYCLES = 33
) (
    input wire clk,
    input wire rst,

    input  wire  rx_i,  // from any clock
    output logic tx_o,

    output logic       received_o,
    output logic [7:0] received_byte_o,

    input  wire        send_valid_i,
    output logic       send_ready_o,
    input  wire  [7:0] send_byte_i
);
  localparam int TIMER_BITS = $clog2(BIT_CYCLES);
  localparam logic [TIMER_BITS-1:0] WHOLE = TIMER_BITS'(BIT_CYCLES - 1);
  localparam logic [TIMER_BITS-1:0] HALF = TIMER_BITS'(BIT_CYCLES / 2 - 1);

  logic [2:0] rx_q;
  logic [TIMER_BITS-1:0] rx_timer_q;
  logic [3:0] rx_bit_q;
  logic listening_q;
  wire level = rx_q[1];
  always_ff @(posedge clk) begin
    rx_q <= {rx_q[1:0], rx_i};
    received_o <= 1'b0;
    rx_timer_q <= rx_timer_q - 1'b1;
    if (listening_q) begin
      listening_q <= level || !rx_q[2];
      rx_timer_q <= HALF;
      rx_bit_q <= '0;
    end else if (rx_timer_q == '0) begin
      rx_timer_q <= WHOLE;
      rx_bit_q <= rx_bit_q + 1'b1;
      listening_q <= rx_bit_q == 4'd9 || (rx_bit_q == '0 && level);
      if (rx_bit_q == 4'd9) received_o <= level;
      else received_byte_o <= {level, received_byte_o[7:1]};
    end
    if (rst) {listening_q, received_o} <= 2'b10;
  end

  // The highest one in it is the stop bit.
  logic [8:0] unsent_q;
  logic [TIMER_BITS-1:0] tx_timer_q;
  always_ff @(posedge clk) begin
    tx_timer_q <= tx_timer_q - 1'b1;
    if (send_ready_o) begin
      {unsent_q, tx_o} <= {1'b1, send_byte_i, !send_valid_i};
      send_ready_o <= !send_valid_i;
      tx_timer_q <= WHOLE;
    end else if (tx_timer_q == '0) begin
      {unsent_q, tx_o} <= {1'b0, unsent_q};
      tx_timer_q <= WHOLE;
    end else begin
      send_ready_o <= unsent_q == '0 && tx_timer_q == TIMER_BITS'(1);
    end
    if (rst) {send_ready_o, tx_o} <= 2'b11;
  end
endmodule

`default_nettype wire
