// SPDX-License-Identifier: Apache-2.0
// The perceptron's weights and its 4 multipliers, which both passes share.
//
// Weights are 64 bits. The forward pass reads the top halves as they were when the batch began, from
// a memory of their own. Times are in cycles after the walk's step.
`default_nettype none

module gm_perceptron_array #(
    parameter int ADDRESS_BITS = 11,
    parameter int ECP5_MULTIPLIERS = 0
) (
    input wire clk,
    input wire rst,

    input wire forward_i,
    input wire backward_i,
    input wire first_i,
    input wire last_i,
    input wire ends_batch_i,
    input wire [ADDRESS_BITS-1:0] address_i,
    input wire [gm_protocol_pkg::PERCEPTRON_COLUMNS*24-1:0] codes_i,  // 2
    input wire [31:0] step_i,  // 2

    output logic sum_valid_o,  // NEURON_SUM
    output logic [63:0] sum_o,

    input  wire  restart_i,
    output logic overflowed_o,  // some weight has passed 2^62 since restart_i

    input wire load_i,
    input wire [63:0] load_weight_i,
    input wire reading_i,
    input wire [ADDRESS_BITS+1:0] index_i,
    output logic [63:0] weight_o  // 4 cycles after index_i
);
  localparam int A = ADDRESS_BITS;
  localparam int COLUMNS = gm_protocol_pkg::PERCEPTRON_COLUMNS;

  logic [7:1] forward_q, first_q, last_q;
  logic [6:1] backward_q;
  logic [5:1] ends_batch_q;
  logic [5:0] columns_q;
  logic [A-1:0] at_operands, at_products, whole_address_q, write_address_q;
  gm_delay #(
      .WIDTH (A),
      .CYCLES(2)
  ) u_to_operands (
      .clk(clk),
      .rst(rst),
      .data_i(address_i),
      .data_o(at_operands)
  );
  gm_delay #(
      .WIDTH (A),
      .CYCLES(3)
  ) u_to_products (
      .clk(clk),
      .rst(rst),
      .data_i(at_operands),
      .data_o(at_products)
  );
  always_ff @(posedge clk) begin
    forward_q <= rst ? '0 : {forward_q[6:1], forward_i};
    backward_q <= rst ? '0 : {backward_q[5:1], backward_i};
    first_q <= {first_q[6:1], first_i};
    last_q <= {last_q[6:1], last_i};
    ends_batch_q <= {ends_batch_q[4:1], ends_batch_i};
    columns_q <= {columns_q[3:0], index_i[1:0]};
    whole_address_q <= reading_i ? index_i[A+1:2] : at_operands;
    write_address_q <= load_i ? index_i[A+1:2] : at_products;
  end

  wire signed [47:0] terms[0:COLUMNS-1];
  wire [63:0] wholes[0:COLUMNS-1];
  logic [COLUMNS-1:0] too_large;
  genvar column;
  generate
    for (column = 0; column < COLUMNS; column = column + 1) begin : g_column
      logic [31:0] top;
      logic [63:0] whole, weight_q;
      logic write_whole_q, write_top_q;
      logic signed [23:0] code_q;
      logic signed [31:0] factor_q;
      logic signed [40:0] low;
      logic signed [39:0] high;
      logic signed [55:0] product_q;
      wire loads = load_i && index_i[1:0] == 2'(column);
      always_ff @(posedge clk) begin
        if (forward_q[2] || backward_q[2]) begin
          code_q   <= codes_i[column*24+:24];
          factor_q <= backward_q[2] ? step_i : top;
        end
        product_q <= {high, 16'b0} + 56'(low);
        if (load_i) weight_q <= load_weight_i;
        else if (backward_q[5]) weight_q <= (first_q[5] ? whole : weight_q) + 64'(product_q);
        write_whole_q <= loads || (backward_q[5] && last_q[5]);
        write_top_q <= loads || (backward_q[5] && last_q[5] && ends_batch_q[5]);
      end
      assign terms[column] = product_q[55:8];
      assign wholes[column] = whole;
      assign too_large[column] = weight_q[63] != weight_q[62];

      gm_multiplier #(
          .A_BITS(24),
          .B_BITS(17),
          .PRODUCT_BITS(41),
          .HOLDS_OPERANDS(0),
          .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
      ) u_low (
          .clk(clk),
          .a_i(code_q),
          .b_i({1'b0, factor_q[15:0]}),
          .product_o(low)
      );
      gm_multiplier #(
          .A_BITS(24),
          .B_BITS(16),
          .PRODUCT_BITS(40),
          .HOLDS_OPERANDS(0),
          .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
      ) u_high (
          .clk(clk),
          .a_i(code_q),
          .b_i(factor_q[31:16]),
          .product_o(high)
      );
      gm_ram #(
          .WIDTH(64),
          .ADDRESS_BITS(A)
      ) u_whole (
          .clk(clk),
          .write_i(write_whole_q),
          .write_address_i(write_address_q),
          .write_data_i(weight_q),
          .read_address_i(whole_address_q),
          .read_data_o(whole)
      );
      gm_ram #(
          .WIDTH(32),
          .ADDRESS_BITS(A)
      ) u_top (
          .clk(clk),
          .write_i(write_top_q),
          .write_address_i(write_address_q),
          .write_data_i(weight_q[63:32]),
          .read_address_i(address_i),
          .read_data_o(top)
      );
    end
  endgenerate

  logic signed [48:0] left_q, right_q;
  logic signed [49:0] word_q;
  always_ff @(posedge clk) begin
    left_q  <= 49'(terms[0]) + 49'(terms[1]);
    right_q <= 49'(terms[2]) + 49'(terms[3]);
    word_q  <= 50'(left_q) + 50'(right_q);
    if (forward_q[7]) sum_o <= (first_q[7] ? '0 : sum_o) + 64'(word_q);
    sum_valid_o <= forward_q[7] && last_q[7] && !rst;
    overflowed_o <= !restart_i && (overflowed_o || (backward_q[6] && too_large != '0));
    weight_o <= wholes[columns_q[5:4]];
  end
endmodule

`default_nettype wire
