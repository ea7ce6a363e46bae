# SPDX-License-Identifier: Apache-2.0
# For `make load`: SD is where the card's boot partition is mounted, and DTB its device tree.
DTB ?= $(wildcard $(SD)/socfpga*.dtb)
SEARCH = --search-path='$(CURDIR),$$'
PINS = gatemill_system/synthesis/submodules/hps_sdram_p0_pin_assignments.tcl

.PHONY: all load clean
.DELETE_ON_ERROR:

all: gatemill.rbf

# The memory's pin script can report an error after it has worked. If it did fail, the fitter does.
# A bitstream that misses timing gives wrong answers, so none is written.
gatemill.rbf: $(wildcard rtl/* *.tcl *.sdc)
	rm -rf build $@
	mkdir -p build reports
	cd build && qsys-script $(SEARCH) --script=../system.tcl
	cd build && qsys-generate gatemill_system.qsys $(SEARCH) --synthesis=VERILOG
	cd build && quartus_sh -t ../project.tcl
	cd build && quartus_map gatemill
	-cd build && quartus_sta -t $(PINS) gatemill
	cd build && quartus_sh --flow compile gatemill
	cd build && quartus_pow gatemill
	cp build/gatemill.fit.summary build/gatemill.sta.rpt build/gatemill.pow.summary reports
	@! grep 'Timing requirements not met' reports/gatemill.sta.rpt
	quartus_cpf -c -o bitstream_compression=on build/gatemill.sof $@

gatemill.dtbo: gatemill.dtso
	dtc -I dts -O dtb -o $@ $<

boot.scr: boot.cmd
	mkimage -A arm -O linux -T script -C none -n gatemill -d $< $@

# The card's own device tree stays as it is, and a file that is replaced gets a numbered backup.
load: gatemill.rbf gatemill.dtbo boot.scr
	$(if $(SD),,$(error name the SD card's boot partition, as in: make load SD=/media/BOOT))
	$(if $(filter 1,$(words $(DTB))),,$(error name the card's device tree with DTB=FILE))
	$(if $(wildcard $(SD)/extlinux/extlinux.conf),\
		$(error U-Boot would take $(SD)/extlinux/extlinux.conf before boot.scr; rename it))
	fdtoverlay -i "$(DTB)" -o gatemill.dtb gatemill.dtbo
	for file in gatemill.rbf gatemill.dtb boot.scr; do \
		cmp -s $$file "$(SD)/$$file" || cp --backup=numbered $$file "$(SD)/" || exit; done
	sync "$(SD)"
	@echo "Now restart the board from this card."

clean:
	rm -rf build
