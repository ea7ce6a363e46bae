@new/parts/buffers.mk@

$(BUILD)/@NAME@.xo: $(wildcard hls/*)
	mkdir -p $(BUILD)
	$(VPP) --compile --target $(TARGET) --platform $(PLATFORM) --kernel @NAME@ \
		--temp_dir $(BUILD)/compile --output $@ $(wildcard hls/*.c hls/*.cpp)
