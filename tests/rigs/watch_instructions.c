// SPDX-License-Identifier: Apache-2.0
// Preloaded into an x86-64 program, this tells which of its instructions ran. It reads hexadecimal
// offsets from the file $WATCH_LIST, sets a breakpoint that fires once on each, and at exit writes
// the offsets that were reached to $WATCH_RESULT.
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    BREAKPOINT = 0xcc,
    EVEX_PREFIX = 0x62, // the first byte of every instruction that may be watched
    PAGE = 4096,
};

static unsigned char *program;

static int note_program(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    program = (unsigned char *)object->dlpi_addr; // NOLINT(performance-no-int-to-ptr)
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        size_t lead = part->p_vaddr % PAGE;
        if (part->p_type == PT_LOAD && (part->p_flags & PF_X) &&
            mprotect(program + part->p_vaddr - lead, lead + part->p_memsz,
                     PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
            abort();
    }
    return 1; // the program is listed before its libraries
}

static void resume(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    *(unsigned char *)--*next = EVEX_PREFIX; // NOLINT(performance-no-int-to-ptr)
}

// The thread pool blocks every signal, and a blocked breakpoint kills the process.
int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask) {
    if (!newmask)
        return sigprocmask(how, NULL, oldmask);
    sigset_t mask = *newmask;
    sigdelset(&mask, SIGTRAP);
    return sigprocmask(how, &mask, oldmask);
}

static FILE *open_named_by(const char *variable, const char *mode) {
    const char *path = getenv(variable);
    FILE *file = path ? fopen(path, mode) : NULL;
    if (!file)
        abort();
    return file;
}

__attribute__((constructor)) static void set_breakpoints(void) {
    dl_iterate_phdr(note_program, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = resume, .sa_flags = SA_SIGINFO}, NULL);
    FILE *list = open_named_by("WATCH_LIST", "r");
    for (char line[32]; fgets(line, sizeof line, list);) {
        unsigned char *instruction = program + strtoul(line, NULL, 16);
        if (*instruction != EVEX_PREFIX)
            abort();
        *instruction = BREAKPOINT;
    }
    fclose(list);
}

__attribute__((destructor)) static void write_reached(void) {
    FILE *list = open_named_by("WATCH_LIST", "r");
    FILE *result = open_named_by("WATCH_RESULT", "a");
    for (char line[32]; fgets(line, sizeof line, list);)
        if (program[strtoul(line, NULL, 16)] != BREAKPOINT)
            fputs(line, result);
    fclose(result);
    fclose(list);
}
