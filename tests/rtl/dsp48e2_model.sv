// SPDX-License-Identifier: Apache-2.0
// The one way in which Gatemill sets up a DSP48E2, after AMD's user guide UG579. Any other setting
// stops the simulation.
module DSP48E2 #(
    parameter int AREG = 1, ACASCREG = 1, BREG = 1, BCASCREG = 1, MREG = 1, PREG = 1,
    parameter int ADREG = 1, CREG = 1, DREG = 1, ALUMODEREG = 1, INMODEREG = 1, OPMODEREG = 1,
    parameter int CARRYINREG = 1, CARRYINSELREG = 1
) (
    input wire CLK,
    input wire [29:0] A, ACIN,
    input wire [17:0] B, BCIN,
    input wire [47:0] C, PCIN,
    input wire [26:0] D,
    input wire [8:0] OPMODE,
    input wire [4:0] INMODE,
    input wire [3:0] ALUMODE,
    input wire [2:0] CARRYINSEL,
    input wire CARRYIN, CARRYCASCIN, MULTSIGNIN,
    input wire CEA1, CEA2, CEB1, CEB2, CEM, CEP, CEAD, CEC, CED, CEALUMODE, CEINMODE, CECTRL, CECARRYIN,
    input wire RSTA, RSTB, RSTC, RSTD, RSTM, RSTP, RSTALUMODE, RSTINMODE, RSTCTRL, RSTALLCARRYIN,
    output logic [47:0] P,
    output wire [47:0] PCOUT
);
  logic signed [26:0] a_q;
  logic signed [17:0] b_q;
  logic signed [47:0] m_q;
  assign PCOUT = P;

  always @(posedge CLK) begin
    if (AREG != 1 || BREG != 1 || MREG != 1 || PREG != 1 ||
        ALUMODEREG + INMODEREG + OPMODEREG + CARRYINREG + CARRYINSELREG != 0 ||
        {OPMODE[8:5], OPMODE[3:0]} !== 8'b0000_0101 || {INMODE, ALUMODE, CARRYINSEL, CARRYIN} !== '0 ||
        {RSTA, RSTB, RSTM, RSTP} !== '0)
      $fatal(1, "this DSP48E2 setting is not modelled");
    if (CEA2) a_q <= A[26:0];
    if (CEB2) b_q <= B;
    if (CEM) m_q <= a_q * b_q;
    if (CEP) P <= m_q + (OPMODE[4] ? PCIN : 48'b0);
  end
endmodule
