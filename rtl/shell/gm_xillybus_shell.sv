// SPDX-License-Identifier: Apache-2.0
// Joins a pair of Xillybus streams to a kernel: a word a cycle each way, two cycles in and three
// out. The kernel is in reset, and what the host writes is dropped, unless both device files are
// open. Every output comes from a register.
`default_nettype none

module gm_xillybus_shell #(
    parameter int STREAM_BITS = 128,
    parameter int FIFO_ADDRESS_BITS = 5
) (
    input wire bus_clk,
    input wire quiesce,

    input wire [STREAM_BITS-1:0] user_w_data,
    input wire user_w_wren,
    output logic user_w_full,
    input wire user_w_open,

    output logic [STREAM_BITS-1:0] user_r_data,
    input wire user_r_rden,
    output logic user_r_empty,
    output logic user_r_eof,
    input wire user_r_open,

    output logic kernel_rst_o,

    output logic [STREAM_BITS-1:0] m_axis_tdata,
    output logic m_axis_tvalid,
    input wire m_axis_tready,

    input wire [STREAM_BITS-1:0] s_axis_tdata,
    input wire s_axis_tvalid,
    output logic s_axis_tready
);
  generate
    if (STREAM_BITS < 8 || STREAM_BITS > 256 || (STREAM_BITS & (STREAM_BITS - 1)) != 0)
    begin : g_bad_stream
      gm_error_STREAM_BITS_must_be_a_power_of_two_from_8_to_256 u_error ();
    end
  endgenerate

  wire reader_gone = quiesce || !user_r_open;
  wire closed = reader_gone || !user_w_open;
  always_ff @(posedge bus_clk) kernel_rst_o <= closed;

  // The core lets `full` rise only after a write, so one word may come after the room has gone.
  logic room;
  always_ff @(posedge bus_clk) user_w_full <= !closed && !room && (user_w_full || user_w_wren);
  gm_fifo #(
      .WIDTH(STREAM_BITS),
      .ADDRESS_BITS(FIFO_ADDRESS_BITS),
      .SLACK(2)
  ) u_to_kernel (
      .clk(bus_clk),
      .rst(closed),
      .push_i(user_w_wren),
      .data_i(user_w_data),
      .room_o(room),
      .out_valid_o(m_axis_tvalid),
      .out_ready_i(m_axis_tready),
      .out_data_o(m_axis_tdata)
  );

  // `empty` may rise only after a read while its file is open, so the writer cannot clear this one.
  logic reply_valid;
  logic [STREAM_BITS-1:0] reply;
  gm_fifo #(
      .WIDTH(STREAM_BITS),
      .ADDRESS_BITS(FIFO_ADDRESS_BITS)
  ) u_to_host (
      .clk(bus_clk),
      .rst(reader_gone),
      .push_i(s_axis_tvalid && s_axis_tready && !kernel_rst_o),
      .data_i(s_axis_tdata),
      .room_o(s_axis_tready),
      .out_valid_o(reply_valid),
      .out_ready_i(user_r_rden),
      .out_data_o(reply)
  );
  always_ff @(posedge bus_clk) if (user_r_rden) user_r_data <= reply;
  assign user_r_empty = !reply_valid;
  assign user_r_eof   = 1'b0;

`ifdef FORMAL
  logic f_started_q = 1'b0, f_read_q;
  always_ff @(posedge bus_clk) begin
    f_started_q <= f_started_q || quiesce;
    f_read_q <= user_r_rden && !reader_gone;
  end
  always_comb begin
    assume (f_started_q || quiesce);
    assume (!(user_w_wren && user_w_full));
    assume (!(user_r_rden && user_r_empty));
  end

  // The data's bits all take the same path, so the proofs follow the lowest.
  gm_formal_order #(
      .MOST((1 << FIFO_ADDRESS_BITS) + 1)
  ) f_to_kernel (
      .clk(bus_clk),
      .rst(closed),
      .in_i(user_w_wren),
      .in_data_i(user_w_data[0]),
      .out_i(m_axis_tvalid && m_axis_tready),
      .out_data_i(m_axis_tdata[0]),
      .offered_i(m_axis_tvalid)
  );
  gm_formal_order #(
      .MOST((1 << FIFO_ADDRESS_BITS) + 2)
  ) f_to_host (
      .clk(bus_clk),
      .rst(reader_gone),
      .in_i(s_axis_tvalid && s_axis_tready && !kernel_rst_o),
      .in_data_i(s_axis_tdata[0]),
      .out_i(f_read_q),
      .out_data_i(user_r_data[0]),
      .offered_i(!user_r_empty)
  );

  always_ff @(posedge bus_clk)
    if (f_started_q) begin
      if (user_w_full && !$past(user_w_full)) full_follows_a_write : assert ($past(user_w_wren));
      if (user_r_empty && !$past(user_r_empty))
        empty_follows_a_read : assert ($past(user_r_rden || reader_gone));
      if ($past(quiesce || !user_w_open || !user_r_open))
        closing_resets : assert (kernel_rst_o && !m_axis_tvalid && !user_w_full);
      both_ways_at_once :
      cover (!closed && user_w_wren && user_r_rden && $past(user_w_wren && user_r_rden));
      fills : cover (user_w_full && !s_axis_tready && !user_r_empty);
    end
`endif
endmodule

`default_nettype wire
