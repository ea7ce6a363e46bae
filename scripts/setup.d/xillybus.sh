# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2034,SC2154 # scripts/setup and guest.sh share these
debian[xillybus]="$guest_packages gcc qemu-system-x86"

prepare_xillybus() {
    prepare_guest amd64 cloud-amd64 drivers/char/xillybus \
        CONFIG_XILLYBUS_CLASS=m CONFIG_XILLYBUS=m CONFIG_XILLYBUS_PCIE=m
}
