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

/* A launch within a loop. */
typedef struct {
    Kernel kernel;
    char *const *table;
    int64_t *numbers;
    int64_t tasks;
    int64_t work;
} Stage;

/* What the launches of one run share. */
typedef struct Run {
    /* A driver calls these three, and so counts on their place. */
    bool (*interrupted)(struct Run *); /* asked on the calling thread, between pieces of work */
    bool (*launch)(struct Run *, const Stage *stage);
    bool (*launch_skewed)(struct Run *, const Stage *stages, int64_t count, int64_t rounds);
    char *const *table;
    int threads;
    char *scratch; /* `scratch_size` bytes for each of the threads */
    int64_t scratch_size;
} Run;

/* A launch with so many tasks is a loop, and its kernel is a driver. It returns false if it was interrupted. */
#define TASKS_OF_A_DRIVER (-1)
typedef bool (*Driver)(char *const *table, const int64_t *numbers, Run *run, char *scratch);

void pool_initialize(void);

/* How many threads, of at most `limit`, earn their keep on this launch. */
int pool_threads_for(const Launch *launch, int limit);

/* Does all the tasks and returns true, or stops early because the run was interrupted. */
bool pool_launch(const Launch *launch, Run *run);

/* The same for rounds of a few launches: see `skew.c`. */
bool launch_skewed(Run *run, const Stage *stages, int64_t count, int64_t rounds);
