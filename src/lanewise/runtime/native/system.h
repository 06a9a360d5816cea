/* What we need of the operating system and the processor. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define CACHE_LINE 64
#define NO_CPU (-1)

int64_t nanoseconds(void);

/* Starts a detached thread that takes no signals. */
bool start_thread(pthread_t *thread, void *(*function)(void *), void *argument);

int current_cpu(void);

/* Lets `thread` run wherever this thread may, but for `cpu`. */
void keep_off_cpu(pthread_t thread, int cpu);

/* One turn of a spin. */
static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}
