      .kernel_rst_o(kernel_rst),
      .m_axis_tdata(request),
      .m_axis_tvalid(request_valid),
      .m_axis_tready(request_ready),
      .s_axis_tdata(reply),
      .s_axis_tvalid(reply_valid),
      .s_axis_tready(reply_ready)
