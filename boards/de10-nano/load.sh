#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# Usage: load.sh BOOT_PARTITION [DEVICE_TREE]
# The card's own device tree stays as it is, and a file that is replaced gets a numbered backup.
set -eu
card=$1

fail() {
    echo "load: $*" >&2
    exit 1
}

[ -d "$card" ] || fail "name the SD card's boot partition, as in: make load SD=/media/BOOT"
[ ! -e "$card/extlinux/extlinux.conf" ] ||
    fail "U-Boot would take $card/extlinux/extlinux.conf before boot.scr; rename it"
if [ "${2-}" ]; then set -- "$2"; else set -- "$card"/socfpga*.dtb; fi
{ [ $# = 1 ] && [ -f "$1" ]; } || fail "name the card's device tree with DTB=FILE"

fdtoverlay -i "$1" -o gatemill.dtb gatemill.dtbo
for file in gatemill.rbf gatemill.dtb boot.scr; do
    cmp -s $file "$card/$file" || cp --backup=numbered $file "$card/"
done
sync -f "$card"
echo "Now restart the board from this card."
