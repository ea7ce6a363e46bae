@new/parts/buffers.mk@

VIVADO ?= vivado

$(BUILD)/@NAME@.xo: package.tcl kernel.xml $(wildcard rtl/*)
	rm -rf $(BUILD)/package
	mkdir -p $(BUILD)/package
	cd $(BUILD)/package && $(VIVADO) -mode batch -nojournal -notrace -source ../../../package.tcl
	mv $(BUILD)/package/@NAME@.xo $@
