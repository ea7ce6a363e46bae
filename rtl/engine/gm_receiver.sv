// SPDX-License-Identifier: Apache-2.0
// Gathers the request stream into blocks, and queues them. A stream of up to 32 bits is far slower
// than what reads the blocks, so it has no queue, and waits until each block has been used.
`default_nettype none

module gm_receiver #(
    parameter int STREAM_BITS = 512
) (
    input wire clk,
    input wire rst,

    input wire [STREAM_BITS-1:0] s_axis_tdata,
    input wire s_axis_tvalid,
    output logic s_axis_tready,

    output logic valid_o,
    input wire ready_i,
    output logic [gm_protocol_pkg::BLOCK_BITS-1:0] block_o
);
  localparam int BLOCK_BITS = gm_protocol_pkg::BLOCK_BITS;

  logic gathered_valid;
  logic [BLOCK_BITS-1:0] gathered;
  gm_widen #(
      .IN_BITS (STREAM_BITS),
      .OUT_BITS(BLOCK_BITS)
  ) u_gather (
      .clk(clk),
      .rst(rst),
      .valid_i(s_axis_tvalid && s_axis_tready),
      .data_i(s_axis_tdata),
      .valid_o(gathered_valid),
      .data_o(gathered)
  );

  generate
    if (STREAM_BITS <= 32) begin : g_held
      logic empty_q;
      always_ff @(posedge clk) begin
        valid_o <= !rst && (gathered_valid || (valid_o && !ready_i));
        empty_q <= !rst && !gathered_valid && !valid_o;
      end
      assign s_axis_tready = empty_q && !gathered_valid;
      assign block_o = gathered;
    end else begin : g_queued
      gm_fifo #(
          .WIDTH(BLOCK_BITS),
          .SLACK(2)
      ) u_requests (
          .clk(clk),
          .rst(rst),
          .push_i(gathered_valid),
          .data_i(gathered),
          .room_o(s_axis_tready),
          .out_valid_o(valid_o),
          .out_ready_i(ready_i),
          .out_data_o(block_o)
      );
    end
  endgenerate
endmodule

`default_nettype wire
