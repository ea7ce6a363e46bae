# SPDX-License-Identifier: Apache-2.0
tool = $(if $(shell command -v $(1)),$(1),yowasp-$(1))
YOSYS ?= $(call tool,yosys)
NEXTPNR ?= $(call tool,nextpnr-ecp5)
ECPPACK ?= $(call tool,ecppack)
# Clocks in MHz, each of which must be 50, 75 or 100, and the placements to try at each.
CLOCKS ?= @CLOCK_MHZ@ 75 50
SEEDS ?= 1

SOURCES = $(sort $(wildcard rtl/*.sv rtl/*.v))

.PHONY: all load clean
.DELETE_ON_ERROR:

all: gatemill.bit

# A bitstream that misses timing gives wrong answers, so this takes the first try that meets it.
gatemill-build/routed.config: $(SOURCES) synthesise.ys floorplan.awk ulx3s.lpf
	rm -rf gatemill.bit gatemill-build
	mkdir -p gatemill-build/rtl reports
	awk -f floorplan.awk > gatemill-build/floorplan.ys
	cd gatemill-build && for mhz in $(CLOCKS); do \
	  for file in $(SOURCES); do \
	    sed "s/CLOCK_KHZ = @CLOCK_KHZ@/CLOCK_KHZ = $${mhz}000/" ../$$file > $$file || exit; \
	  done; \
	  cp ../synthesise.ys ../ulx3s.lpf . && \
	  $(YOSYS) -q -l yosys.log -p 'read_verilog -defer -sv $(SOURCES); script synthesise.ys' || exit; \
	  for seed in $(SEEDS); do \
	    echo "Placing and routing for $$mhz MHz, with seed $$seed"; \
	    $(NEXTPNR) -q -l nextpnr.log --85k --package CABGA381 --speed 6 --placer static --seed $$seed \
	      --json netlist.json --lpf ulx3s.lpf --report nextpnr.json --textcfg routed.config \
	      $(NEXTPNR_FLAGS) && exec cp nextpnr.json ../reports; \
	    grep -q 'ERROR: Max frequency' nextpnr.log && cp nextpnr.json ../reports || exit; \
	  done; \
	done; \
	echo 'No try meets timing; give it more, as in make SEEDS="2 3 4".' >&2; exit 1

gatemill.bit: gatemill-build/routed.config
	$(ECPPACK) --compress $< $@

load: gatemill.bit
	openFPGALoader --board ulx3s $(if $(FLASH),--write-flash) $<

clean:
	rm -rf gatemill-build
