/* The thread pool. It knows nothing of Python. */
#pragma once

#include "system.h"

#define MAX_THREADS 1024
#define MICROSECOND INT64_C(1000000) /* work is counted in picoseconds */

typedef void (*Kernel)(char *const *table, const int64_t *numbers, int64_t begin, int64_t end, char *scratch);

typedef struct {
    Kernel kernel;
    int64_t *numbers;
    int64_t tasks;
    int64_t work;
} Launch;

/* What the launches of one run share. */
typedef struct Run {
    char *const *table;
    int threads;
    char *scratch; /* `scratch_size` bytes for each of the threads */
    int64_t scratch_size;
    bool (*interrupted)(struct Run *); /* asked on the calling thread, between pieces of work */
} Run;

void pool_initialize(void);

/* How many threads, of at most `limit`, earn their keep on this launch. */
int pool_threads_for(const Launch *launch, int limit);

/* Does all the tasks and returns true, or stops early because the run was interrupted. */
bool pool_launch(const Launch *launch, Run *run);
