/* `system.h` for Windows, with MSVC or MinGW. */
#include "system.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <errno.h>
#include <intrin.h>
#include <process.h>

#define STACK_BYTES (8 << 20)
#define BILLION INT64_C(1000000000)

_Static_assert(sizeof(Mutex) == sizeof(SRWLOCK) && sizeof(Condition) == sizeof(CONDITION_VARIABLE), "see system.h");

int64_t nanoseconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * BILLION + ticks.QuadPart % rate.QuadPart * BILLION / rate.QuadPart;
}

void sleep_milliseconds(int duration) { Sleep((DWORD)duration); }

bool start_thread(Thread *thread, ThreadResult (*function)(void *), void *argument) {
    uintptr_t handle = _beginthreadex(NULL, STACK_BYTES, function, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (handle) CloseHandle((HANDLE)handle);
    return handle != 0;
}

void at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {}

/* The mask covers one group of up to 64 CPUs, and is empty if the process has been spread over several. */
int usable_cpus(void) {
    DWORD_PTR allowed, all;
    int count = 0;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all))
        for (; allowed; allowed &= allowed - 1) count++;
    return count;
}

int current_cpu(void) { return NO_CPU; }

void keep_off_cpu(Thread thread, int cpu) {}

void relax(void) { YieldProcessor(); }

void mutex_initialize(Mutex *mutex) { InitializeSRWLock((SRWLOCK *)mutex); }

void mutex_lock(Mutex *mutex) { AcquireSRWLockExclusive((SRWLOCK *)mutex); }

void mutex_unlock(Mutex *mutex) { ReleaseSRWLockExclusive((SRWLOCK *)mutex); }

void condition_initialize(Condition *condition) { InitializeConditionVariable((CONDITION_VARIABLE *)condition); }

void condition_wait(Condition *condition, Mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void condition_broadcast(Condition *condition) { WakeAllConditionVariable((CONDITION_VARIABLE *)condition); }

/* Each store is a full barrier, so a load need only keep later accesses after it. */
int64_t load_atomic(Atomic *atomic) {
#ifdef _MSC_VER
    return ReadAcquire64(atomic);
#else
    return __atomic_load_n(atomic, __ATOMIC_ACQUIRE);
#endif
}

void store_atomic(Atomic *atomic, int64_t value) { InterlockedExchange64(atomic, value); }

bool compare_and_swap(Atomic *atomic, int64_t expected, int64_t value) {
    return InterlockedCompareExchange64(atomic, value, expected) == expected;
}

void *pages_allocate(size_t size) {
    void *pages = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (!pages) errno = ENOMEM;
    return pages;
}

void pages_free(void *pages, size_t size) { VirtualFree(pages, 0, MEM_RELEASE); }

void pages_prefer_huge(void *pages, size_t size) {} /* large pages need a privilege that users do not have */

bool pages_make_executable(void *pages, size_t size) {
    DWORD before;
    bool done = VirtualProtect(pages, size, PAGE_EXECUTE_READ, &before) && FlushInstructionCache(GetCurrentProcess(), pages, size);
    if (!done) errno = EACCES;
    return done;
}

#ifdef IS_X86_64
Cpuid read_cpuid(uint32_t leaf) {
    int words[4];
    __cpuidex(words, (int)leaf, 0);
    return (Cpuid){(uint32_t)words[0], (uint32_t)words[1], (uint32_t)words[2], (uint32_t)words[3]};
}

#ifndef _MSC_VER
__attribute__((target("xsave")))
#endif
uint64_t read_xcr0(void) { return _xgetbv(0); }
#endif

#endif
