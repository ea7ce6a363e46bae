    input  wire       PCIE_PERST_B_LS,
    input  wire       PCIE_REFCLK_P,
    input  wire       PCIE_REFCLK_N,
    input  wire [3:0] PCIE_RX_P,
    input  wire [3:0] PCIE_RX_N,
    output wire [3:0] PCIE_TX_P,
    output wire [3:0] PCIE_TX_N,
    output wire [3:0] GPIO_LED
