# SPDX-License-Identifier: Apache-2.0
SEARCH = --search-path='$(CURDIR),$$'
PINS = gatemill_system/synthesis/submodules/hps_sdram_p0_pin_assignments.tcl

.PHONY: all load clean
.DELETE_ON_ERROR:

all: gatemill.rbf

# The memory's pin script can report an error after it has worked. If it did fail, the fitter does.
# A bitstream that misses timing gives wrong answers, so none is written.
gatemill.rbf: $(wildcard rtl/* *.tcl *.sdc)
	rm -rf gatemill-build $@
	mkdir -p gatemill-build reports
	cd gatemill-build && qsys-script $(SEARCH) --script=../system.tcl
	cd gatemill-build && qsys-generate gatemill_system.qsys $(SEARCH) --synthesis=VERILOG
	cd gatemill-build && quartus_sh -t ../project.tcl
	cd gatemill-build && quartus_map gatemill
	-cd gatemill-build && quartus_sta -t $(PINS) gatemill
	cd gatemill-build && quartus_sh --flow compile gatemill
	cd gatemill-build && quartus_pow gatemill
	cd gatemill-build && cp gatemill.fit.summary gatemill.sta.rpt gatemill.pow.summary ../reports
	@! grep 'Timing requirements not met' reports/gatemill.sta.rpt
	quartus_cpf -c -o bitstream_compression=on gatemill-build/gatemill.sof $@

# The interrupt's parent comes from the tree that this is applied to.
gatemill.dtbo: gatemill.dtso
	dtc -W no-interrupts_property -I dts -O dtb -o $@ $<

boot.scr: boot.cmd
	mkimage -A arm -O linux -T script -C none -n gatemill -d $< $@

load: gatemill.rbf gatemill.dtbo boot.scr
	sh load.sh "$(SD)" "$(DTB)"

clean:
	rm -rf gatemill-build
