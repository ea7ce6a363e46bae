DEVICE ?= sim:alveo-u55c?kernel=.
PYTHON ?= python3
# For a U50: xilinx_u50_gen3x16_xdma_5_202210_1
PLATFORM ?= xilinx_u55c_gen3x16_xdma_3_202210_1
# Or hw_emu, for Vitis's own simulation.
TARGET ?= hw
VPP ?= v++
BUILD = build/$(notdir $(PLATFORM)).$(TARGET)

.PHONY: test python xclbin clean
.DELETE_ON_ERROR:

test: host
	./host '$(DEVICE)'

python:
	$(PYTHON) example.py '$(DEVICE)'

xclbin: $(BUILD)/@NAME@.xclbin
	cp $< @NAME@.xclbin

$(BUILD)/@NAME@.xclbin: $(BUILD)/@NAME@.xo link.cfg
	$(VPP) --link --target $(TARGET) --platform $(PLATFORM) --config link.cfg \
		--temp_dir $(BUILD)/link --output $@ $<

clean:
	rm -rf host build

@new/parts/host.mk@
