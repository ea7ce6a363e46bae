// SPDX-License-Identifier: Apache-2.0
// @KERNEL_NAME@ behind the adapter, with the engine's ports.
`default_nettype none

module gm_own_kernel (
    input  wire clk,
    input  wire rst,
    input  wire [@STREAM_BITS@-1:0] s_axis_tdata,
    input  wire s_axis_tvalid,
    output wire s_axis_tready,
    output wire [@STREAM_BITS@-1:0] m_axis_tdata,
    output wire m_axis_tvalid,
    output wire m_axis_tlast,
    input  wire m_axis_tready
);
  wire [@IN_BITS@-1:0] in_data;
  wire [@OUT_BITS@-1:0] out_data;
  wire in_valid, in_ready, out_valid, out_ready;
  assign m_axis_tlast = 1'b0;

  gm_adapter #(
      .STREAM_BITS(@STREAM_BITS@),
      .IN_BITS(@IN_BITS@),
      .OUT_BITS(@OUT_BITS@)
  ) u_adapter (
      .clk(clk),
      .rst(rst),
      .announces_i(1'b@ANNOUNCES@),
      .s_axis_tdata(s_axis_tdata),
      .s_axis_tvalid(s_axis_tvalid),
      .s_axis_tready(s_axis_tready),
      .m_axis_tdata(m_axis_tdata),
      .m_axis_tvalid(m_axis_tvalid),
      .m_axis_tready(m_axis_tready),
      .m_kernel_tdata(in_data),
      .m_kernel_tvalid(in_valid),
      .m_kernel_tready(in_ready),
      .s_kernel_tdata(out_data),
      .s_kernel_tvalid(out_valid),
      .s_kernel_tready(out_ready)
  );

@KERNEL_INSTANCE@
endmodule

`default_nettype wire
