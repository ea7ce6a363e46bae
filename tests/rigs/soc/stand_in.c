// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// A Linux module with the files of u-dma-buf and its manager. QEMU has no caches, so this one plays
// the worst: programs map a copy of each buffer, and only a sync moves data between the two.
#if defined(__KERNEL__) // the linters have no kernel headers

#include <linux/dma-mapping.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

enum {
    LINE_BYTES = 32,
    RUBBISH = 0xa5,
    TO_DEVICE = 1,
    FROM_DEVICE = 2
};

static ulong udmabuf0, udmabuf1;
module_param(udmabuf0, ulong, 0444);
module_param(udmabuf1, ulong, 0444);
// Syncs to leave out: 1 before the device reads, 2 before it writes, and 3 after it wrote.
static uint skipped;
module_param(skipped, uint, 0644);

typedef struct buffer {
    struct file_operations operations;
    size_t size;
    dma_addr_t address;
    u8 *memory, *cached;
    u8 *expected; // of each line: no dirty copy can be evicted over what the device writes
} buffer;

static struct class *class;
static struct device *allocator;

static ssize_t sync(struct device *device, bool for_device, const char *text, size_t length) {
    buffer *self = dev_get_drvdata(device);
    u64 command = 0;
    if (kstrtoull(text, 0, &command))
        return -EINVAL;
    size_t offset = command >> 32, bytes = (u32)command & ~15U, end = offset + bytes;
    uint direction = command >> 2 & 3;
    if (!direction || (offset | bytes) % LINE_BYTES || (u64)offset + bytes > self->size)
        return -EINVAL;
    if (skipped == direction + !for_device)
        return length;
    for (; offset < end; offset += LINE_BYTES) {
        u8 *expected = &self->expected[offset / LINE_BYTES];
        if (for_device && direction == TO_DEVICE)
            memcpy(self->memory + offset, self->cached + offset, LINE_BYTES);
        else if (for_device)
            memset(self->cached + offset, RUBBISH, LINE_BYTES);
        else if (*expected)
            memcpy(self->cached + offset, self->memory + offset, LINE_BYTES);
        *expected = for_device && direction == FROM_DEVICE;
    }
    return length;
}

#define SYNC_FILE(name, for_device)                                                                \
    static ssize_t name##_store(struct device *device, struct device_attribute *attribute,         \
                                const char *text, size_t length) {                                 \
        return sync(device, for_device, text, length);                                             \
    }                                                                                              \
    static DEVICE_ATTR_WO(name)
#define VALUE_FILE(name, ...)                                                                      \
    static ssize_t name##_show(struct device *device, struct device_attribute *attribute,          \
                               char *text) {                                                       \
        __maybe_unused buffer *self = dev_get_drvdata(device);                                     \
        return sysfs_emit(text, __VA_ARGS__);                                                      \
    }                                                                                              \
    static DEVICE_ATTR_RO(name)

SYNC_FILE(sync_for_device, true);
SYNC_FILE(sync_for_cpu, false);
VALUE_FILE(phys_addr, "%pad\n", &self->address);
VALUE_FILE(size, "%zu\n", self->size);
VALUE_FILE(sync_mode, "1\n");
VALUE_FILE(dma_coherent, "0\n");

static struct attribute *buffer_attrs[] = {&dev_attr_sync_for_device.attr,
                                           &dev_attr_sync_for_cpu.attr,
                                           &dev_attr_phys_addr.attr,
                                           &dev_attr_size.attr,
                                           &dev_attr_sync_mode.attr,
                                           &dev_attr_dma_coherent.attr,
                                           NULL};
ATTRIBUTE_GROUPS(buffer);

static int map(struct file *file, struct vm_area_struct *area) {
    return remap_vmalloc_range(area, container_of(file->f_op, buffer, operations)->cached,
                               area->vm_pgoff);
}

// Buffers last until the guest powers off. As with u-dma-buf, a lack of memory is not reported.
static void create(const char *name, size_t size) {
    dma_addr_t address = 0;
    u8 *memory =
        size ? dma_alloc_coherent(allocator, size, &address, GFP_KERNEL | __GFP_NOWARN) : NULL;
    if (!memory)
        return;
    buffer *self = kmalloc(sizeof *self, GFP_KERNEL | __GFP_NOFAIL);
    *self = (buffer){
        {.mmap = map}, size, address, memory, vmalloc_user(size), vzalloc(size / LINE_BYTES)};
    int major = __register_chrdev(0, 0, 1, name, &self->operations);
    if (!WARN_ON(!self->cached || !self->expected || major < 0))
        device_create_with_groups(class, NULL, MKDEV(major, 0), self, buffer_groups, "%s", name);
}

static ssize_t manage(struct file *file, const char __user *data, size_t length, loff_t *place) {
    char text[128] = "", name[64];
    size_t size = 0;
    if (length >= sizeof text || copy_from_user(text, data, length) || !strchr(text, '\n'))
        return -EINVAL;
    if (sscanf(text, "create %63s %zu", name, &size) == 2)
        create(name, size);
    else if (sscanf(text, "delete %63s", name) != 1)
        return -EINVAL;
    return length;
}

static int __init start(void) {
    static const struct file_operations operations = {.write = manage};
    static struct miscdevice manager = {MISC_DYNAMIC_MINOR, "u-dma-buf-mgr", &operations};
    struct device_node *node = NULL;
    class = class_create(THIS_MODULE, "u-dma-buf");
    allocator = &platform_device_register_simple("u-dma-buf", 0, NULL, 0)->dev;
    dma_coerce_mask_and_coherent(allocator, DMA_BIT_MASK(32));
    while ((node = of_find_compatible_node(node, NULL, "ikwzm,u-dma-buf"))) {
        const char *name = NULL;
        u32 size = 0;
        if (!of_property_read_string(node, "device-name", &name) &&
            !of_property_read_u32(node, "size", &size))
            create(name, size);
    }
    create("udmabuf0", udmabuf0);
    create("udmabuf1", udmabuf1);
    return misc_register(&manager);
}
module_init(start);
MODULE_LICENSE("GPL");

#endif
