/* Runs a function that was linked for another system: `host IMAGE ENTRY MEMORY` calls `int entry(char *memory)`.
 *
 * The stack grows as on Windows, only by the page after the last, so a large frame without probes is a crash.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, STACK = 1 << 22, SKIPPED_A_PAGE = 99 };

static int (CONVENTION *entry)(char *);
static char *memory, *committed, signal_stack[1 << 16];

static char *map(const char *path, int protection, int sharing) {
    int file = open(path, O_RDWR);
    return mmap(0, lseek(file, 0, SEEK_END), protection, sharing, file, 0);
}

static void grow(int number, siginfo_t *fault, void *context) {
    char *address = fault->si_addr;
    if (address >= committed || address < committed - PAGE) _exit(SKIPPED_A_PAGE);
    mprotect(committed -= PAGE, PAGE, PROT_READ | PROT_WRITE);
}

static void run(void) { _exit(entry(memory)); }

int main(int count, char **arguments) {
    entry = (void *)(map(arguments[1], PROT_READ | PROT_EXEC, MAP_PRIVATE) + atol(arguments[2]));
    memory = map(arguments[3], PROT_READ | PROT_WRITE, MAP_SHARED);
    char *stack = mmap(0, STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    committed = stack + STACK;
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = grow, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    makecontext(&context, run, 0);
    return setcontext(&context);
}
