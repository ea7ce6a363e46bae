# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2034 # the other parts use these
# Debian's kernels for QEMU guests, and those of their drivers that Debian does not build.
guest_packages="busybox cpio linux-kbuild-6.1 make xz-utils"
guest_source=build/sysroot/linux-source
guest_drivers=(drivers/char/xillybus drivers/uio)

# Keeps only the drivers: the whole tree is over a gigabyte.
unpack_guest_drivers() {
    is_stamped $guest_source/drivers.stamp "${guest_drivers[*]}" && return
    unpack_debian $guest_source amd64 +linux-source
    tar --extract --file $guest_source/usr/src/linux-source-*.tar.xz --directory $guest_source \
        --strip-components 1 --wildcards "${guest_drivers[@]/#/linux-source-*/}"
    rm -r "${guest_source:?}"/{usr,stamp}
    echo "${guest_drivers[*]}" >$guest_source/drivers.stamp
}

# Usage: prepare_guest ARCHITECTURE FLAVOUR DRIVER_FOLDER MAKE_ARGUMENT...
# Fills build/sysroot/guest-ARCHITECTURE with Debian's kernel, modules and BusyBox, and its folder
# `drivers` with the modules that the arguments select, such as CONFIG_UIO_PDRV_GENIRQ=m.
prepare_guest() {
    local architecture=$1 flavour=$2 driver=$3 root release headers
    shift 3
    unpack_debian "build/sysroot/guest-$architecture" "$architecture" \
        "+linux-image-$flavour" busybox-static
    root=$(realpath "build/sysroot/guest-$architecture")
    is_stamped "$root/drivers/stamp" "$driver $*" && return

    release=$(basename "$root"/lib/modules/*)
    headers=("linux-headers-$release" "linux-headers-${release%"-$flavour"}-common")
    unpack_debian "$root/headers" "$architecture" "${headers[@]}"
    # The headers' own build tools would be programs for the guest's processor.
    mkdir -p "$root/headers/usr/lib"
    ln -sfn /usr/lib/linux-kbuild-6.1 "$root/headers/usr/lib/"
    unpack_guest_drivers

    echo "setup: building $driver for Linux $release"
    rm -rf "$root/drivers"
    cp -r "$guest_source/$driver" "$root/drivers"
    make --silent --jobs "$(nproc)" -C "$root/headers/usr/src/${headers[1]}" \
        O="$root/headers/usr/src/${headers[0]}" M="$root/drivers" \
        CONFIG_DEBUG_INFO_BTF_MODULES= "$@" modules
    echo "$driver $*" >"$root/drivers/stamp"
}
