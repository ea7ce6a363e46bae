# SPDX-License-Identifier: Apache-2.0
# A front for CMake. Each target first installs what it lacks; docs/development.md has the details.
SIM ?= 1
WERROR ?= 0
PREFIX ?= /usr/local
SETUP ?= scripts/setup

PYTHON := build/venv/bin/python
BENCHMARKS := $(filter-out bench/harness.py,$(sort $(wildcard bench/*.py)))
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -DGATEMILL_WERROR=$(WERROR)
TESTS := 0

.NOTPARALLEL:
.PHONY: all test demo bench arm install lint clean

all:
	@$(SETUP) build $(if $(filter 0,$(SIM)),,sim) $(if $(filter 1,$(TESTS)),test)
	@$(CONFIGURE) -B build -DGATEMILL_SIM=$(SIM) -DGATEMILL_TESTS=$(TESTS)
	@cmake --build build

test:
	@$(MAKE) --no-print-directory all TESTS=1
	ctest --test-dir build --output-on-failure --no-tests=error -j $$(nproc)
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest -m "not rig" --numprocesses auto --dist loadfile --durations 12

demo: all
	@$(SETUP) demo
	@build/gatemill demo

bench: all
	@$(SETUP) bench
	@status=0; for script in $(BENCHMARKS); do $(PYTHON) $$script || status=1; done; exit $$status

arm:
	@$(SETUP) build armhf
	@$(CONFIGURE) -B build/armhf -DGATEMILL_SIM=0 --toolchain $(CURDIR)/cmake/toolchains/armhf.cmake
	@cmake --build build/armhf

install: all
	@cmake --install build --prefix "$(PREFIX)"

lint:
	@$(SETUP) build sim lint
	@scripts/lint

clean:
	rm -rf build
