  wire kernel_rst, request_valid, request_ready, reply_valid, reply_ready;
  wire [@STREAM_BITS@-1:0] request, reply;
  @KERNEL@ u_kernel (
      .clk(clk),
      .rst(kernel_rst),
      .s_axis_tdata(request),
      .s_axis_tvalid(request_valid),
      .s_axis_tready(request_ready),
      .m_axis_tdata(reply),
      .m_axis_tvalid(reply_valid),
      .m_axis_tlast(),
      .m_axis_tready(reply_ready)
  );
