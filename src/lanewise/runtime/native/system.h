/* All that depends on the operating system or the compiler. `system_posix.c` and `system_windows.c` implement it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
/* These stand for Windows's own types: <windows.h> defines too many common words to be included everywhere. */
typedef struct {
    void *state;
} Mutex, Condition;
typedef void *Thread;
typedef unsigned ThreadResult;
typedef volatile int64_t Atomic; /* MSVC's <stdatomic.h> is experimental */
#else
#include <pthread.h>
typedef pthread_mutex_t Mutex;
typedef pthread_cond_t Condition;
typedef pthread_t Thread;
typedef void *ThreadResult;
typedef _Atomic int64_t Atomic;
#endif

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL _Thread_local
#endif

#if defined(__x86_64__) || defined(_M_X64)
#define IS_X86_64
#elif defined(__aarch64__) || defined(_M_ARM64)
#define IS_AARCH64
#endif

#define CACHE_LINE 64
#define NO_CPU (-1)

/* Time */

/* A monotonic clock. */
int64_t nanoseconds(void);
void sleep_milliseconds(int duration);

/* Threads */

/* Starts a detached thread that takes no signals. */
bool start_thread(Thread *thread, ThreadResult (*function)(void *), void *argument);

/* Registers handlers for `fork`, where the system has it. Any may be NULL. */
void at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* How many CPUs this process's affinity mask allows, or 0 if that is not known. */
int usable_cpus(void);

/* NO_CPU where threads are left to the system's scheduler. */
int current_cpu(void);

/* Lets `thread` run wherever this thread may, but for `cpu`. */
void keep_off_cpu(Thread thread, int cpu);

/* Tells the processor that this thread is in a spin loop. */
void relax(void);

/* Synchronisation. The atomic operations are sequentially consistent. */

void mutex_initialize(Mutex *mutex);
void mutex_lock(Mutex *mutex);
void mutex_unlock(Mutex *mutex);
void condition_initialize(Condition *condition);
void condition_wait(Condition *condition, Mutex *mutex);
void condition_broadcast(Condition *condition);
int64_t load_atomic(Atomic *atomic);
void store_atomic(Atomic *atomic, int64_t value);
bool compare_and_swap(Atomic *atomic, int64_t expected, int64_t value);

/* Memory. A failure sets `errno`. */

/* New readable and writable pages, or NULL. */
void *pages_allocate(size_t size);
void pages_free(void *pages, size_t size);
void pages_prefer_huge(void *pages, size_t size);

/* Makes the pages executable and no longer writable, and flushes the instruction cache. */
bool pages_make_executable(void *pages, size_t size);

/* The processor */

#ifdef IS_X86_64
typedef struct {
    uint32_t eax, ebx, ecx, edx;
} Cpuid;

/* The first sub-leaf of a leaf that the processor has. */
Cpuid read_cpuid(uint32_t leaf);

/* XCR0, which says what registers the system saves. The processor must have OSXSAVE. */
uint64_t read_xcr0(void);
#endif
