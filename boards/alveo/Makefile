# SPDX-License-Identifier: Apache-2.0
PLATFORM ?= @PLATFORM@
VIVADO ?= vivado
VPP ?= v++
# Newer releases of XRT have only xrt-smi.
XBUTIL ?= $(if $(shell command -v xrt-smi),xrt-smi,xbutil)

.PHONY: all load clean
.DELETE_ON_ERROR:
# So that `make clean` does not cost another link.
.SECONDARY: gatemill-build/gatemill.xo

all: gatemill.xclbin

gatemill-build/gatemill.xo: package.tcl $(wildcard rtl/*)
	rm -rf gatemill-build
	mkdir gatemill-build
	cd gatemill-build && $(VIVADO) -mode batch -nojournal -notrace -source ../package.tcl

gatemill.xclbin: gatemill-build/gatemill.xo link.cfg reports.tcl
	cd gatemill-build && $(VPP) --link --target hw --platform $(PLATFORM) --config ../link.cfg \
		--vivado.prop "run.impl_1.STEPS.ROUTE_DESIGN.TCL.POST=$(CURDIR)/reports.tcl" \
		--output linked.xclbin gatemill.xo
	mv gatemill-build/linked.xclbin $@

load: gatemill.xclbin
	$(XBUTIL) program $(if $(CARD),--device $(CARD)) --user $<

clean:
	rm -rf gatemill-build

# For a kernel in C.
-include hls.mk
