// A stream kernel: it takes two 32-bit numbers, a and b, and gives a * b + total, where total is
// the previous result. Change the widths freely, as long as they are whole bytes.
`default_nettype none

module @NAME@ (
    input  wire        clk,
    input  wire        rst,            // synchronous, high
    input  wire [63:0] s_axis_tdata,   // the host's first byte is in the lowest bits
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    output reg  [31:0] m_axis_tdata,
    output reg         m_axis_tvalid,
    input  wire        m_axis_tready
);
  wire [31:0] a = s_axis_tdata[31:0];
  wire [31:0] b = s_axis_tdata[63:32];

  // A record moves in a cycle with both valid and ready. Until then, a result must hold still.
  assign s_axis_tready = !m_axis_tvalid || m_axis_tready;

  always @(posedge clk)
    if (rst) begin
      m_axis_tdata  <= 32'd0;
      m_axis_tvalid <= 1'b0;
    end else if (s_axis_tready) begin
      m_axis_tvalid <= s_axis_tvalid;
      if (s_axis_tvalid) m_axis_tdata <= a * b + m_axis_tdata;
    end
endmodule

`default_nettype wire
