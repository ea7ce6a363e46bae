# SPDX-License-Identifier: Apache-2.0
# Loads the FPGA, then Linux. The SDRAM controller takes the settings of the FPGA's port only while
# it is idle, in `bridge enable`. Loaded from Linux, the design would hang the board.
setenv gatemill_root /dev/mmcblk0p2
setenv gatemill_card ${devtype} ${devnum}:${distro_bootpart}

if load ${gatemill_card} ${kernel_addr_r} gatemill.rbf && fpga load 0 ${kernel_addr_r} ${filesize}
then
	bridge enable
	# fpgaportrst: command port 0, and the two read and two write ports that 128 bits take.
	mw.l 0xffc25080 0x133

	setenv bootargs console=ttyS0,115200 root=${gatemill_root} rw rootwait
	setenv bootargs ${bootargs} uio_pdrv_genirq.of_id=generic-uio cma=128M
	load ${gatemill_card} ${kernel_addr_r} zImage
	load ${gatemill_card} ${fdt_addr_r} gatemill.dtb
	bootz ${kernel_addr_r} - ${fdt_addr_r}
else
	echo "gatemill.rbf did not load: the switches MSEL[4:0] must be 01010"
fi
