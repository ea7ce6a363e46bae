// SPDX-License-Identifier: Apache-2.0
// Takes the engine's place in a quick run of the whole flow: a word in gives its halves' product,
// XORed with the top of the whole word's product with its high half.
module gm_engine (
    input wire clk,
    input wire rst,
    input wire [31:0] s_axis_tdata,
    input wire s_axis_tvalid,
    output wire s_axis_tready,
    output wire [31:0] m_axis_tdata,
    output wire m_axis_tvalid,
    output wire m_axis_tlast,
    input wire m_axis_tready
);
  wire [31:0] product;
  wire [47:0] wide_product;
  logic [31:0] word_q;
  always_ff @(posedge clk) word_q <= s_axis_tdata;
  logic [1:0] valid_q;
  always_ff @(posedge clk) valid_q <= rst ? '0 : {valid_q[0], s_axis_tvalid && s_axis_tready};
  assign m_axis_tlast = 1'b0;

  gm_multiplier #(.ECP5_MULTIPLIERS(1)) u_multiplier (
      .clk(clk),
      .a_i(s_axis_tdata[15:0]),
      .b_i(s_axis_tdata[31:16]),
      .product_o(product)
  );
  gm_multiplier #(.A_BITS(32), .PRODUCT_BITS(48), .HOLDS_OPERANDS(0), .ECP5_MULTIPLIERS(1)) u_wide (
      .clk(clk),
      .a_i(word_q),
      .b_i(word_q[31:16]),
      .product_o(wide_product)
  );
  gm_fifo #(.WIDTH(32), .ADDRESS_BITS(3), .SLACK(3)) u_products (
      .clk(clk),
      .rst(rst),
      .push_i(valid_q[1]),
      .data_i(product ^ wide_product[47:16]),
      .room_o(s_axis_tready),
      .out_valid_o(m_axis_tvalid),
      .out_ready_i(m_axis_tready),
      .out_data_o(m_axis_tdata)
  );
endmodule
