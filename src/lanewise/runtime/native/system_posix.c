/* `system.h` for Linux and macOS. */
#define _GNU_SOURCE
#include "system.h"

#ifndef _WIN32

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#ifdef __APPLE__
#include <libkern/OSCacheControl.h>
#endif
#ifdef IS_X86_64
#include <cpuid.h>
#endif

#define STACK_BYTES (8 << 20)

#ifdef __APPLE__
#define CLOCK CLOCK_UPTIME_RAW /* its CLOCK_MONOTONIC counts whole microseconds */
#else
#define CLOCK CLOCK_MONOTONIC
#endif

int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void sleep_milliseconds(int duration) {
    nanosleep(&(struct timespec){.tv_sec = duration / 1000, .tv_nsec = duration % 1000 * 1000000}, NULL);
}

bool start_thread(Thread *thread, ThreadResult (*function)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool running = pthread_create(thread, &attributes, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return running;
}

void at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

#ifdef __linux__
int usable_cpus(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) < 0 ? 0 : CPU_COUNT(&allowed);
}

int current_cpu(void) { return sched_getcpu(); }

void keep_off_cpu(Thread thread, int cpu) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0 || CPU_COUNT(&allowed) < 2) return;
    if (cpu != NO_CPU) CPU_CLR(cpu, &allowed);
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}
#else
int usable_cpus(void) { return 0; }

int current_cpu(void) { return NO_CPU; }

void keep_off_cpu(Thread thread, int cpu) {}
#endif

void relax(void) {
#if defined(IS_X86_64)
    __builtin_ia32_pause();
#elif defined(IS_AARCH64)
    __asm__ volatile("isb");
#endif
}

void mutex_initialize(Mutex *mutex) { pthread_mutex_init(mutex, NULL); }

void mutex_lock(Mutex *mutex) { pthread_mutex_lock(mutex); }

void mutex_unlock(Mutex *mutex) { pthread_mutex_unlock(mutex); }

void condition_initialize(Condition *condition) { pthread_cond_init(condition, NULL); }

void condition_wait(Condition *condition, Mutex *mutex) { pthread_cond_wait(condition, mutex); }

void condition_broadcast(Condition *condition) { pthread_cond_broadcast(condition); }

int64_t load_atomic(Atomic *atomic) { return atomic_load(atomic); }

void store_atomic(Atomic *atomic, int64_t value) { atomic_store(atomic, value); }

bool compare_and_swap(Atomic *atomic, int64_t expected, int64_t value) {
    return atomic_compare_exchange_strong(atomic, &expected, value);
}

void *pages_allocate(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void pages_free(void *pages, size_t size) { munmap(pages, size); }

void pages_prefer_huge(void *pages, size_t size) {
#ifdef MADV_HUGEPAGE
    madvise(pages, size, MADV_HUGEPAGE);
#endif
}

/* These are llvmlite's steps too. Pages that are never writable and executable at once need no MAP_JIT on macOS. */
bool pages_make_executable(void *pages, size_t size) {
    if (mprotect(pages, size, PROT_READ | PROT_EXEC) < 0) return false;
#ifdef __APPLE__
    sys_icache_invalidate(pages, size);
#else
    __builtin___clear_cache(pages, (char *)pages + size);
#endif
    return true;
}

#ifdef IS_X86_64
Cpuid read_cpuid(uint32_t leaf) {
    Cpuid result;
    __cpuid_count(leaf, 0, result.eax, result.ebx, result.ecx, result.edx);
    return result;
}

uint64_t read_xcr0(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low | (uint64_t)high << 32;
}
#endif

#endif
