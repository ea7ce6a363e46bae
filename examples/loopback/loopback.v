// SPDX-License-Identifier: Apache-2.0
// The simplest stream kernel: each byte comes back.
//   gatemill stream FILE -o COPY -d 'sim:ac701?kernel=examples/loopback'
// A record a cycle is its limit, so give it 16 bytes to fill the AC701's link.
`default_nettype none

module loopback #(
    parameter BYTES = 1
) (
    input  wire               clk,
    input  wire               rst,
    input  wire [8*BYTES-1:0] s_axis_tdata,
    input  wire               s_axis_tvalid,
    output wire               s_axis_tready,
    output reg  [8*BYTES-1:0] m_axis_tdata,
    output reg                m_axis_tvalid,
    input  wire               m_axis_tready
);
  assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

  always @(posedge clk) begin
    if (s_axis_tready) begin
      m_axis_tdata  <= s_axis_tdata;
      m_axis_tvalid <= s_axis_tvalid;
    end
    if (rst) m_axis_tvalid <= 1'b0;
  end
endmodule

`default_nettype wire
