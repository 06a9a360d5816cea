#define _GNU_SOURCE
#include "system.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

#define STACK_BYTES (8 << 20)

int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

bool start_thread(pthread_t *thread, void *(*function)(void *), void *argument) {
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

#ifdef __linux__
int current_cpu(void) { return sched_getcpu(); }

void keep_off_cpu(pthread_t thread, int cpu) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0 || CPU_COUNT(&allowed) < 2) return;
    if (cpu != NO_CPU) CPU_CLR(cpu, &allowed);
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}
#else
int current_cpu(void) { return NO_CPU; }

void keep_off_cpu(pthread_t thread, int cpu) {}
#endif
