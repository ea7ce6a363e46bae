# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=sh
# What the ARM guest does. test_soc_guest.py judges the output and the status of each step.
COMMAND=0x4fe00008
FREEZE_AT_JOB=0x4fe00ffc

step() {
    echo "@step $1"
    shift
    "$@"
    echo "@status $?"
}

run() {
    gatemill run /centroids.npy /rows.npy -d "$@"
}

# A new epoch clears the last run's count of jobs. The first job is part of opening the device.
freeze_memory_under_the_next_run() {
    devmem $COMMAND 32 $(($(devmem $COMMAND) + 256 & 0xff00))
    devmem $FREEZE_AT_JOB 32 2
}

thaw_memory() {
    devmem $FREEZE_AT_JOB 32 0
}

step no-driver run soc
insmod /uio.ko
insmod /uio_pdrv_genirq.ko of_id=generic-uio
step no-buffer run soc
step list-no-buffer gatemill devices
insmod /u-dma-buf.ko udmabuf0=0x200000 udmabuf1=0x10000
[ -e /u-dma-buf-mgr.ko ] && insmod /u-dma-buf-mgr.ko
step list gatemill devices

step suite env GATEMILL_DEVICE=soc test_api_devices
step interrupts grep gatemill /proc/interrupts
step suite-under-signals \
    env "GATEMILL_DEVICE=soc:uio0?buffer=udmabuf0" LD_PRELOAD=/ticking.so test_api_devices
step command run soc:/dev/uio0 --report /tmp/report.json --quiet
step report cat /tmp/report.json
step example classify /fashion.onnx /images.npy soc
step example-in-the-least-buffer classify /fashion.onnx /images.npy "soc?buffer=least"
step manager run "soc?buffer=made" --quiet
step manager-size cat /sys/class/u-dma-buf/made/size

step small-buffer run "soc?buffer=udmabuf1"
step other-design run soc:other-design
step wrong-interrupt run soc:wrong-interrupt
step no-interrupt run soc:no-interrupt

freeze_memory_under_the_next_run
step timeout run soc --timeout 0.5
step list-dead-port gatemill devices
step dead-port run soc
thaw_memory
step after-timeout run soc --quiet

freeze_memory_under_the_next_run
gatemill run /centroids.npy /rows.npy -d soc --timeout 600 &
until [ $(($(devmem $COMMAND) & 255)) -ge 2 ]; do usleep 20000; done
step busy run soc
step list-busy gatemill devices
kill -9 $!
wait
# The killed run's job goes on only once the next run has asked for its reset.
(
    until [ $(($(devmem $COMMAND) & 255)) = 0 ]; do usleep 20000; done
    thaw_memory
) &
step after-kill run soc --quiet

if [ -e /sys/module/stand_in ]; then
    for sync in 1 2 3; do
        echo $sync >/sys/module/stand_in/parameters/skipped
        step without-sync-$sync run soc
    done
fi
