# ac701, alveo-u50, alveo-u55c, de10-nano or ulx3s
BOARD ?= ac701
DEVICE ?= sim:$(BOARD)?kernel=.
PYTHON ?= python3
# The one beside the library, in a build folder; otherwise the one on the PATH.
GATEMILL ?= PATH=$(GATEMILL_LIB):"$$PATH" gatemill

.PHONY: test python project clean
.DELETE_ON_ERROR:

test: host
	./host '$(DEVICE)'

python:
	$(PYTHON) example.py '$(DEVICE)'

project:
	$(GATEMILL) project --board $(BOARD) --kernel . -o $(BOARD)

clean:
	rm -rf host hls-build

@new/parts/host.mk@
