/* The thread pool. It knows nothing of Python. */
#pragma once

#include "system.h"

#define MAX_THREADS 1024
#define MICROSECOND INT64_C(1000000) /* work is counted in picoseconds */

/* Does the tasks from `begin` to `end`. `table` has the addresses of the plan's arrays. */
typedef void (*Kernel)(char *const *table, const int64_t *numbers, int64_t begin, int64_t end, char *scratch);

/* A kernel with its arguments, its number of tasks and an estimate of their total time. */
typedef struct {
    Kernel kernel;
    int64_t *numbers;
    int64_t tasks;
    int64_t work;
} Launch;

/* A launch within a compiled loop. Its driver fills it in, with a table of its own. */
typedef struct {
    Kernel kernel;
    char *const *table;
    int64_t *numbers;
    int64_t tasks;
    int64_t work;
} Stage;

/* What the launches of one run share. */
typedef struct Run {
    /* A driver calls these three, and so depends on their offsets. */
    bool (*interrupted)(struct Run *); /* asked on the calling thread, between pieces of work */
    bool (*launch)(struct Run *, const Stage *stage);
    bool (*launch_skewed)(struct Run *, const Stage *stages, int64_t count, int64_t rounds);
    char *const *table;
    int threads;
    char *scratch; /* `scratch_size` bytes for each of the threads */
    int64_t scratch_size;
} Run;

/* This number of tasks marks a compiled loop. Its kernel is a driver, which returns false if it was interrupted. */
#define TASKS_OF_A_DRIVER (-1)
typedef bool (*Driver)(char *const *table, const int64_t *numbers, Run *run, char *scratch);

void pool_initialize(void);

/* How many threads, of at most `limit`, this launch has enough work for. */
int pool_threads_for(const Launch *launch, int limit);

/* Does all the tasks and returns true, or stops early because the run was interrupted. */
bool pool_launch(const Launch *launch, Run *run);

/* Like `pool_launch`, for many rounds of a few launches: see `skew.c`. */
bool launch_skewed(Run *run, const Stage *stages, int64_t count, int64_t rounds);
