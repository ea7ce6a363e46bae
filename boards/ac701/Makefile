# SPDX-License-Identifier: Apache-2.0
VIVADO ?= vivado
BATCH = $(VIVADO) -mode batch -nojournal -notrace

.PHONY: all load clean
.DELETE_ON_ERROR:

all: gatemill.bit

gatemill.bit: build.tcl reports.tcl $(wildcard rtl/* *.xdc xillybus/core/*)
	rm -rf gatemill-build gatemill.bit
	mkdir gatemill-build
	cd gatemill-build && $(BATCH) -source ../build.tcl

load: gatemill.bit
	$(BATCH) -nolog -source load.tcl
	@echo "Now restart the host without cutting its power, so that it finds the card."

clean:
	rm -rf gatemill-build

# For a kernel in C.
-include hls.mk
