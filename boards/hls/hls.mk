# SPDX-License-Identifier: Apache-2.0
# From Vitis 2025: make HLS='vitis-run --mode hls --tcl'
HLS ?= vitis_hls -f

gatemill.bit gatemill-build/gatemill.xo: rtl/gm_hls_kernel.v

rtl/gm_hls_kernel.v: hls.tcl $(wildcard hls/*)
	rm -f rtl/gm_hls_kernel*
	$(HLS) hls.tcl
	cp hls-build/solution/syn/verilog/* rtl/
