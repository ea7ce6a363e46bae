# SPDX-License-Identifier: Apache-2.0
create_clock -name clk_50 -period 20 [get_ports clk_50]
derive_pll_clocks
derive_clock_uncertainty
