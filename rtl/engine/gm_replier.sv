// SPDX-License-Identifier: Apache-2.0
// Queues reply headers, results and looped-back blocks, which never come in the same cycle, and
// sends them out at the stream's width. tlast marks the end of each reply.
`default_nettype none

module gm_replier #(
    parameter int STREAM_BITS = 512,
    parameter int SLACK = 8  // blocks that may still arrive after room_o falls
) (
    input wire clk,
    input wire rst,
    output logic room_o,

    input wire header_i,
    input wire header_last_i,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] header_block_i,

    input wire loop_i,
    input wire loop_last_i,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] loop_block_i,

    input wire result_i,
    input wire result_last_i,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] result_block_i,

    output logic [STREAM_BITS-1:0] m_axis_tdata,
    output logic m_axis_tvalid,
    output logic m_axis_tlast,
    input wire m_axis_tready
);
  localparam int BLOCK_BITS = gm_protocol_pkg::BLOCK_BITS;
  // A narrow stream gains nothing from a long queue, and an ECP5's LUTs hold only 16 bits.
  localparam int QUEUE_BITS = STREAM_BITS <= 32 && SLACK <= 8 ? 4 : 5;

  logic push_q, last_q;
  logic [BLOCK_BITS-1:0] block_q;
  always_ff @(posedge clk) begin
    push_q  <= (header_i || loop_i || result_i) && !rst;
    last_q  <= header_i ? header_last_i : result_i ? result_last_i : loop_last_i;
    block_q <= header_i ? header_block_i : result_i ? result_block_i : loop_block_i;
  end

  logic [BLOCK_BITS-1:0] block;
  logic last_block, last_beat;
  gm_fifo #(
      .WIDTH(BLOCK_BITS + 1),
      .ADDRESS_BITS(QUEUE_BITS),
      .SLACK(SLACK + 2)
  ) u_queue (
      .clk(clk),
      .rst(rst),
      .push_i(push_q),
      .data_i({last_q, block_q}),
      .room_o(room_o),
      .out_valid_o(m_axis_tvalid),
      .out_ready_i(m_axis_tready && last_beat),
      .out_data_o({last_block, block})
  );
  gm_narrow #(
      .IN_BITS (BLOCK_BITS),
      .OUT_BITS(STREAM_BITS)
  ) u_beats (
      .clk(clk),
      .restart_i(rst),
      .take_i(m_axis_tvalid && m_axis_tready),
      .data_i(block),
      .data_o(m_axis_tdata),
      .last_o(last_beat)
  );
  assign m_axis_tlast = last_block && last_beat;
endmodule

`default_nettype wire
