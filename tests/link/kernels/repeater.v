// SPDX-License-Identifier: Apache-2.0
// Takes {value: 16, count: 8}, and gives {serial: 24, value: 16} that many times. A count of 253
// gives one after a long pause, 254 is a fatal error, and 255 hangs.
module repeater (
    input  wire        clk,
    input  wire        rst,
    input  wire [23:0] s_axis_tdata,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    output wire [39:0] m_axis_tdata,
    output wire        m_axis_tvalid,
    input  wire        m_axis_tready
);
  reg [23:0] serial, pause;
  reg [15:0] value;
  reg [7:0] left;
  wire [7:0] count = s_axis_tdata[7:0];
  assign s_axis_tready = left == 0 || (left == 1 && m_axis_tvalid && m_axis_tready);
  assign m_axis_tvalid = left != 0 && left != 255 && pause == 0;
  assign m_axis_tdata  = {serial, value};

  always @(posedge clk) begin
    if (pause != 0) pause <= pause - 1;
    if (m_axis_tvalid && m_axis_tready) begin
      left   <= left - 1;
      serial <= serial + 1;
    end
    if (s_axis_tvalid && s_axis_tready) begin
      if (count == 254) $fatal;
      value <= s_axis_tdata[23:8];
      left  <= count == 253 ? 1 : count;
      pause <= count == 253 ? 150000 : 0;
    end
    if (rst) {serial, pause, left} <= 0;
  end
endmodule
