// SPDX-License-Identifier: Apache-2.0
// Puts a simulated U55C behind Debian's XRT 2.13, by replacing entries in the table of virtual
// functions of its no-op driver. XRT itself reads the xclbin, checks the arguments and builds each
// command. $RIG_FAULTS lists faults to inject. Unit N is on bank 2N + 1, as in make_xclbin.c.
// $RIG_KERNEL is a buffer kernel to put after the xclbin's other units, on the banks from 8 up.
extern "C" {
#include "link/card.h"
#include "link/sim_alveo.h"
#include "link/sim_module.h"
#include "rtl/gm_vitis_pkg.h"
}

#include <algorithm>
#include <csignal>
#include <cstring>
#include <list>
#include <map>
#include <stdexcept>
#include <string>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <ert.h>
#include <xclbin.h>
#include <xrt.h>

static_assert(int{GM_XRT_TO_DEVICE} == XCL_BO_SYNC_BO_TO_DEVICE &&
              int{GM_XRT_FROM_DEVICE} == XCL_BO_SYNC_BO_FROM_DEVICE &&
              int{GM_XRT_COMPLETED} == ERT_CMD_STATE_COMPLETED &&
              int{GM_XRT_ERROR} == ERT_CMD_STATE_ERROR &&
              int{GM_XRT_TIMEOUT} == ERT_CMD_STATE_TIMEOUT);

namespace {

constexpr unsigned UNITS = 2, OTHERS_FIRST_BANK = 8;
constexpr unsigned JOBS_OF_AN_OPEN = 2; // with one unit: a reset, and Identify

struct Command {
    ert_start_kernel_cmd *packet;
    void *run;
    const gm_xrt_calls *calls;
};

struct Object {
    void *handle;
    const gm_xrt_calls *calls;
};

const gm_xrt_calls &sim = gm_sim_xrt_calls;
void *card, *kernels[UNITS];
int unit_locks[UNITS];
gm_card *other; // holds $RIG_KERNEL
void *other_kernel;
unsigned other_unit = UNITS;
std::map<unsigned, Object> objects; // the card's side of each buffer
std::list<Command> commands;
unsigned jobs_ended;

// The no-op driver's own entries, which keep the host's side of buffers.
struct {
    unsigned (*allocate)(void *, size_t, unsigned);
    unsigned (*adopt)(void *, void *, size_t, unsigned);
    void (*release)(void *, unsigned);
    void *(*map)(void *, unsigned, bool);
    void (*describe)(void *, unsigned, xclBOProperties *);
    void (*load)(void *, const axlf *);
} noop;

void require(bool holds, const std::string &otherwise) {
    if (!holds)
        throw std::runtime_error("rig: " + otherwise);
}

bool has_fault(const char *name) {
    const char *faults = getenv("RIG_FAULTS");
    return faults && strstr(faults, name);
}

void power_up() {
    const void *engine = nullptr;
    gm_xclbin design;
    bool works = gm_sim_module_load("alveo", GM_STREAM_KERNEL_SYMBOL, &engine) == GM_OK &&
                 gm_sim_alveo_create(gm_boards, static_cast<const gm_stream_kernel *>(engine),
                                     UNITS, 0, &card, &design) == GM_OK;
    require(works, gm_last_error());
    for (unsigned unit = 0; unit < UNITS; unit++)
        kernels[unit] = sim.open_kernel(card, design.uuid, design.instances[unit]);
    if (has_fault("signals")) {
        struct sigaction action = {};
        action.sa_handler = [](int) {};
        sigaction(SIGALRM, &action, nullptr);
        const itimerval often = {{0, 200}, {0, 200}};
        setitimer(ITIMER_REAL, &often, nullptr);
    }
}

void add_other(const std::string &path, const axlf *xclbin) {
    gm_uri uri;
    bool works = gm_uri_parse(("sim?kernel=" + path).c_str(), &uri) == GM_OK &&
                 gm_sim_card_open(&uri, &other) == GM_OK;
    require(works, gm_last_error());
    std::string name = std::string(":{") + other->units->info.unit + "}";
    other_kernel = other->xrt.open_kernel(other->device, other->uuid, name.c_str());
    const char *layout = reinterpret_cast<const char *>(xclbin) +
                         xclbin::get_axlf_section(xclbin, IP_LAYOUT)->m_sectionOffset;
    other_unit = reinterpret_cast<const ip_layout *>(layout)->m_count - 1;
}

void load(void *device, const axlf *xclbin) {
    const auto *platform = reinterpret_cast<const char *>(xclbin->m_header.m_platformVBNV);
    require(strstr(platform, "u55c"), "the xclbin is for another platform");
    if (!card)
        power_up();
    if (const char *path = getenv("RIG_KERNEL"); path && !other)
        add_other(path, xclbin);
    noop.load(device, xclbin);
}

// A lock on a file holds between processes, and ends with its process, as the real driver's does.
void open_unit(void * /*device*/, const uint8_t * /*uuid*/, unsigned unit, bool shared) {
    if (unit >= UNITS)
        return;
    const char *root = getenv("XILINX_XRT");
    std::string path = std::string(root ? root : "") + "/unit" + std::to_string(unit);
    int lock = open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
    bool is_free = flock(lock, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0;
    if (!is_free)
        close(lock);
    require(is_free, "the unit is in use");
    unit_locks[unit] = lock;
}

void close_unit(void * /*device*/, const uint8_t * /*uuid*/, unsigned unit) {
    if (unit < UNITS)
        close(unit_locks[unit]);
}

unsigned place(void *device, unsigned handle, size_t size, unsigned flags) {
    if (flags & XCL_BO_FLAGS_EXECBUF)
        return handle;
    unsigned bank = flags & XRT_BO_FLAGS_MEMIDX_MASK;
    bool fits = bank % 2 && !(has_fault("full") && size > 1 << 20);
    const gm_xrt_calls *calls = other && bank >= OTHERS_FIRST_BANK ? &other->xrt : &sim;
    void *object = nullptr;
    if (calls != &sim)
        object = calls->adopt(other->device, noop.map(device, handle, true), size, 0,
                              bank - OTHERS_FIRST_BANK);
    else if (fits)
        object = sim.allocate(card, size, 0, bank / 2);
    if (!object) {
        noop.release(device, handle);
        throw std::bad_alloc();
    }
    objects[handle] = {object, calls};
    return handle;
}

unsigned allocate(void *device, size_t size, unsigned flags) {
    return place(device, noop.allocate(device, size, flags), size, flags);
}

unsigned adopt(void *device, void *memory, size_t size, unsigned flags) {
    return place(device, noop.adopt(device, memory, size, flags), size, flags);
}

void release(void *device, unsigned handle) {
    if (auto entry = objects.extract(handle))
        entry.mapped().calls->release(entry.mapped().handle);
    noop.release(device, handle);
}

void describe(void *device, unsigned handle, xclBOProperties *properties) {
    noop.describe(device, handle, properties);
    if (objects.count(handle))
        properties->paddr = sim.address(objects[handle].handle);
}

void copy(void *device, unsigned handle, xclBOSyncDirection direction, size_t size, size_t offset) {
    // The real driver sleeps until a DMA channel is free, and a signal ends that.
    require(!has_fault("signals") || poll(nullptr, 0, 1) == 0, "a signal interrupted a copy");
    void *object = objects.at(handle).handle;
    char *host = static_cast<char *>(noop.map(device, handle, true)) + offset;
    char *staged = static_cast<char *>(sim.map(object)) + offset;
    if (direction == XCL_BO_SYNC_BO_TO_DEVICE)
        memmove(staged, host, size);
    require(sim.sync(object, direction, size, offset) == 0, "a copy left its buffer");
    if (direction == XCL_BO_SYNC_BO_FROM_DEVICE)
        memmove(host, staged, size);
}

void *object_at(const uint32_t *registers) {
    uint64_t address = 0;
    memcpy(&address, registers, sizeof address);
    auto found = std::find_if(objects.begin(), objects.end(), [&](auto &entry) {
        return sim.address(entry.second.handle) == address;
    });
    require(found != objects.end(), "an argument's address is no buffer's");
    return found->second.handle;
}

void submit_other(ert_start_kernel_cmd *packet) {
    const gm_compute_unit &unit = *other->units;
    const uint32_t *registers = packet->data;
    for (size_t place = 0; place < unit.info.argument_count; place++) {
        const gm_card_register &word = unit.registers[place];
        require(4 * (packet->count - 1U) >= word.offset + word.bytes, "a command is too short");
        if (unit.arguments[place].is_buffer)
            other->xrt.set_argument(other_kernel, word.index,
                                    object_at(&registers[word.offset / 4]));
        else
            other->xrt.set_scalar(other_kernel, word.index, &registers[word.offset / 4],
                                  word.bytes);
    }
    other->xrt.start(other_kernel);
    commands.push_back({packet, other_kernel, &other->xrt});
}

void submit(void *device, unsigned handle) {
    auto *packet = static_cast<ert_start_kernel_cmd *>(noop.map(device, handle, true));
    if (other && packet->opcode == ERT_START_CU && packet->cu_mask == 1U << other_unit)
        return submit_other(packet);
    require(packet->opcode == ERT_START_CU && __builtin_popcount(packet->cu_mask) == 1 &&
                packet->cu_mask >> UNITS == 0 && !packet->extra_cu_masks &&
                packet->count - 1 > GM_VITIS_RESET / 4,
            "a command must give all registers to one unit");
    const uint32_t *registers = packet->data;
    void *run = sim.open_run(kernels[__builtin_ctz(packet->cu_mask)]);
    sim.set_argument(run, GM_XRT_JOB, object_at(&registers[GM_VITIS_JOB / 4]));
    for (int argument = GM_XRT_JOB + 1; argument < GM_XRT_ARGUMENTS; argument++)
        sim.set_argument(run, argument, registers[gm_xrt_argument_offsets[argument] / 4]);
    sim.start(run);
    commands.push_back({packet, run, &sim});
}

// Returns as poll does, like the real driver. Commands end only here, so a host must wait for them.
int await(void * /*device*/, int milliseconds) {
    bool is_late = jobs_ended >= JOBS_OF_AN_OPEN;
    if (commands.empty() || has_fault("dead") || (is_late && has_fault("silent")))
        return poll(nullptr, 0, milliseconds);
    Command command = commands.front();
    commands.pop_front();
    int state = command.calls->wait(command.run, UINT32_MAX);
    command.packet->state = is_late && has_fault("error") ? GM_XRT_ERROR : state;
    command.calls->close_run(command.run);
    jobs_ended++;
    return 1;
}

// All cards, and those that are ready.
std::pair<unsigned, unsigned> count_cards(void * /*system*/, bool /*is_user*/) {
    return {1, 1};
}

void *find(const std::string &symbol) {
    void *address = dlsym(RTLD_DEFAULT, symbol.c_str());
    require(address, "this XRT has no " + symbol);
    return address;
}

// Returns the entry that was there.
template <typename Function>
Function *replace(const std::string &symbol, Function *with,
                  const char *table_symbol = "_ZTVN8xrt_core4noop6deviceE") {
    auto **table = static_cast<void **>(find(table_symbol));
    Dl_info library;
    ElfW(Sym) *extent = nullptr;
    dladdr1(table, &library, reinterpret_cast<void **>(&extent), RTLD_DL_SYMENT);
    void **end = table + extent->st_size / sizeof *table, *original = find(symbol);
    void **entry = std::find(table, end, original);
    char *page = reinterpret_cast<char *>(entry) - reinterpret_cast<uintptr_t>(entry) % 4096;
    require(entry != end && mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0,
            "cannot replace " + symbol);
    *entry = reinterpret_cast<void *>(with);
    return reinterpret_cast<Function *>(original);
}

__attribute__((constructor)) void install() {
    const std::string owner = "8xrt_core4shimINS_11device_pcieEE";
    const std::string method = "_ZN" + owner, const_method = "_ZNK" + owner;
    noop.map = reinterpret_cast<decltype(noop.map)>(find(method + "6map_boEjb"));
    noop.allocate = replace(method + "8alloc_boEmj", allocate);
    noop.adopt = replace(method + "8alloc_boEPvmj", adopt);
    noop.release = replace(method + "7free_boEj", release);
    noop.describe = replace(const_method + "17get_bo_propertiesEjP15xclBOProperties", describe);
    noop.load = replace(method + "9load_axlfEPK4axlf", load);
    replace(method + "12open_contextEPKhjb", open_unit);
    replace(method + "13close_contextEPKhj", close_unit);
    replace(method + "7sync_boEj18xclBOSyncDirectionmm", copy);
    replace(method + "8exec_bufEj", submit);
    replace(const_method + "9exec_waitEi", await);
    replace("_ZNK8xrt_core4noop6system17get_total_devicesEb", count_cards,
            "_ZTVN8xrt_core4noop6systemE");
}

} // namespace
