# Where Gatemill was when it wrote this folder.
GATEMILL_INCLUDE ?= @INCLUDE_FOLDER@
GATEMILL_LIB ?= @LIBRARY_FOLDER@
CFLAGS ?= -O2 -Wall -Wextra

host: host.c
	$(CC) $(CFLAGS) -I$(GATEMILL_INCLUDE) host.c -o $@ $(LDFLAGS) \
		-L$(GATEMILL_LIB) -Xlinker -rpath -Xlinker $(GATEMILL_LIB) -lgatemill -lm
