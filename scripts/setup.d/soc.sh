# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2034,SC2154 # scripts/setup and guest.sh share these
debian[soc]="$guest_packages ${debian[armhf]} device-tree-compiler qemu-system-arm qemu-user"

prepare_soc() {
    # A 64-bit modpost checks device tables against its own sizes, so ARM's is run under QEMU.
    local tools
    tools=$(realpath -m build/sysroot/kbuild-armhf)
    unpack_debian "$tools" armhf linux-kbuild-6.1
    printf '#!/bin/sh\nexec qemu-arm -L /usr/arm-linux-gnueabihf "%s" "$@"\n' \
        "$tools/usr/lib/linux-kbuild-6.1/scripts/mod/modpost.real-lsb-32" >"$tools/modpost"
    chmod +x "$tools/modpost"
    prepare_guest armhf armmp drivers/uio ARCH=arm CROSS_COMPILE=arm-linux-gnueabihf- \
        MODPOST="$tools/modpost" CONFIG_UIO_PDRV_GENIRQ=m
}
