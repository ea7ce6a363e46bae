// SPDX-License-Identifier: Apache-2.0
// gm_dot as a cascade of UltraScale DSP slices, which keeps its adders out of the fabric.
// Each slice registers its operands once, then the product, then P = product + the slice before.
`default_nettype none

module gm_dot_dsp48e2 (
    input  wire                                 clk,
    input  wire  [gm_protocol_pkg::TILE*27-1:0] codes_i,
    input  wire  [gm_protocol_pkg::TILE*16-1:0] weights_i,
    output logic [                        43:0] sum_o
);
  localparam int TILE = gm_protocol_pkg::TILE;
  // OPMODE is {W, Z, Y, X}: X and Y are the product's two parts, and Z is 0 or the cascade.
  localparam logic [8:0] PRODUCT = 9'b00_000_01_01;
  localparam logic [8:0] PRODUCT_AND_CASCADE = 9'b00_001_01_01;

  wire [47:0] cascade[0:TILE], sums[0:TILE-1];
  assign cascade[0] = '0;
  assign sum_o = sums[TILE-1][43:0];

  genvar column;
  generate
    for (column = 0; column < TILE; column = column + 1) begin : g_column
      wire [26:0] code = codes_i[column*27+:27];
      wire [15:0] weight = weights_i[column*16+:16];
      DSP48E2 #(
          .AREG(1), .ACASCREG(1), .BREG(1), .BCASCREG(1), .MREG(1), .PREG(1),
          .ADREG(0), .CREG(0), .DREG(0), .ALUMODEREG(0), .INMODEREG(0), .OPMODEREG(0),
          .CARRYINREG(0), .CARRYINSELREG(0)
      ) u_slice (
          .CLK(clk),
          .A({{3{code[26]}}, code}),
          .B({{2{weight[15]}}, weight}),
          .PCIN(cascade[column]),
          .PCOUT(cascade[column+1]),
          .P(sums[column]),
          .OPMODE(column == 0 ? PRODUCT : PRODUCT_AND_CASCADE),
          .ALUMODE(4'b0), .INMODE(5'b0), .CARRYINSEL(3'b0), .CARRYIN(1'b0),
          .C(48'b0), .D(27'b0), .ACIN(30'b0), .BCIN(18'b0), .CARRYCASCIN(1'b0), .MULTSIGNIN(1'b0),
          .CEA1(1'b0), .CEA2(1'b1), .CEB1(1'b0), .CEB2(1'b1), .CEM(1'b1), .CEP(1'b1),
          .CEAD(1'b0), .CEC(1'b0), .CED(1'b0), .CEALUMODE(1'b0), .CEINMODE(1'b0), .CECTRL(1'b0),
          .CECARRYIN(1'b0),
          .RSTA(1'b0), .RSTB(1'b0), .RSTC(1'b0), .RSTD(1'b0), .RSTM(1'b0), .RSTP(1'b0),
          .RSTALUMODE(1'b0), .RSTINMODE(1'b0), .RSTCTRL(1'b0), .RSTALLCARRYIN(1'b0)
      );
    end
  endgenerate
endmodule

`default_nettype wire
