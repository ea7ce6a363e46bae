# SPDX-License-Identifier: Apache-2.0
GATEMILL ?= ../../build/gatemill
OUTPUT ?= ../../build/examples/vadd

.PHONY: test verilog c
test: verilog c

verilog c:
	$(GATEMILL) new $(OUTPUT)/$@/vadd --style buffers --lang $@
	$(MAKE) -C $(OUTPUT)/$@/vadd test
