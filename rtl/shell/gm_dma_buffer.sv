// SPDX-License-Identifier: Apache-2.0
// A queue for read data, whose room is reserved before the read is made, so that data never waits
// on the bus. Reserve at most every second cycle, and only while room_o is high.
`default_nettype none

module gm_dma_buffer #(
    parameter int WIDTH = 512,
    parameter int DEPTH_BITS = 8,
    parameter int BURST_BITS = 4  // a reservation is at most 2^BURST_BITS words
) (
    input wire clk,
    input wire rst,

    input  wire                 reserve_i,
    input  wire  [BURST_BITS:0] reserve_words_i,
    output logic                room_o,
    output logic                empty_o,          // nothing is held or awaited

    input wire             push_i,
    input wire [WIDTH-1:0] data_i,

    output logic             valid_o,
    input  wire              ready_i,
    output logic [WIDTH-1:0] data_o
);
  localparam int COUNT_BITS = DEPTH_BITS + 1;

  logic [COUNT_BITS-1:0] reserved_q;
  logic popped_q, unused_room;
  assign empty_o = reserved_q == '0;

  always_ff @(posedge clk) begin
    popped_q <= valid_o && ready_i;
    reserved_q <= reserved_q + (reserve_i ? COUNT_BITS'(reserve_words_i) : '0) -
        COUNT_BITS'(popped_q);
    room_o <= reserved_q <= COUNT_BITS'((1 << DEPTH_BITS) - (1 << BURST_BITS));
    if (rst) begin
      popped_q   <= 1'b0;
      reserved_q <= '0;
    end
  end

  gm_fifo #(
      .WIDTH(WIDTH),
      .ADDRESS_BITS(DEPTH_BITS)
  ) u_words (
      .clk(clk),
      .rst(rst),
      .push_i(push_i),
      .data_i(data_i),
      .room_o(unused_room),
      .out_valid_o(valid_o),
      .out_ready_i(ready_i),
      .out_data_o(data_o)
  );

`ifdef FORMAL
  logic f_started_q = 1'b0, f_reserved_q;
  logic [COUNT_BITS:0] f_awaited_q, f_held_q;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_reserved_q <= reserve_i && !rst;
    f_awaited_q <= rst ? '0 : f_awaited_q + (reserve_i ? reserve_words_i : '0) - push_i;
    f_held_q <= rst ? '0 : f_held_q + push_i - (valid_o && ready_i);
  end
  always_comb
    if (f_started_q && !rst) begin
      if (reserve_i)
        reserves_in_turn : assume (room_o && !f_reserved_q && reserve_words_i <= 1 << BURST_BITS);
      if (push_i) was_reserved : assume (f_awaited_q != 0);
      all_will_fit : assert (f_awaited_q + f_held_q <= 1 << DEPTH_BITS);
      if (empty_o) is_empty : assert (f_awaited_q == 0 && f_held_q == 0);
      fills : cover (f_held_q == 1 << DEPTH_BITS);
    end
`endif
endmodule

`default_nettype wire
