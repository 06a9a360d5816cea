/* The thread pool, which shares a launch's tasks among threads by work stealing.
 *
 * Thread k starts with the k-th contiguous share, so it meets the same memory in one launch after another. It takes
 * shrinking chunks from the front of its share, and then steals from the back of the others'. The caller is thread 0
 * and never waits for a worker that has not begun, so a slow wake-up or a busy core costs little.
 *
 * The pool serves one caller at a time. Another caller works alone: the cores are taken already.
 */
#include "pool.h"

#include <fenv.h>

#define WORK_PER_THREAD (15 * MICROSECOND)
#define WORK_WORTH_A_WAKE_UP (130 * MICROSECOND)
#define SMALLEST_CHUNK (2 * MICROSECOND)
#define LARGEST_CHUNK (5000 * MICROSECOND) /* keeps an interrupt from waiting long */
#define SPIN_NANOSECONDS 60000

typedef enum { IDLE, OFFERED, WORKING } State;

typedef struct {
    _Alignas(CACHE_LINE) Atomic share; /* the units not yet taken: the first in the low half, the end above */
    _Alignas(CACHE_LINE) Atomic state;
    Atomic sleepers; /* changed only under the mutex */
    Mutex mutex;
    Condition changed;
    Thread thread;
    int avoided_cpu;
} Worker;

/* The launch that the pool is working on. Shares are counted in units of several tasks, so that they fit 32 bits. */
static struct {
    const Launch *launch;
    Run *run;
    int threads;
    int64_t unit; /* in tasks */
    int64_t largest_chunk; /* in units */
    fenv_t environment;
} job;

static Worker workers[MAX_THREADS];
static int started = 1; /* the caller counts */
static Atomic taken; /* whether a caller has the pool */
static int64_t last_launch_ended;

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }

static bool is_in(Worker *worker, State state) { return load_atomic(&worker->state) == state; }

static bool change(Worker *worker, State from, State to) { return compare_and_swap(&worker->state, from, to); }

/* Sets the worker's state, and wakes whoever waits for that. */
static void announce(Worker *worker, State state) {
    store_atomic(&worker->state, state);
    if (load_atomic(&worker->sleepers)) {
        mutex_lock(&worker->mutex);
        mutex_unlock(&worker->mutex); /* the sleeper is now inside its wait, or has seen the state */
        condition_broadcast(&worker->changed);
    }
}

static bool spin_for(Worker *worker, State state) {
    for (int64_t deadline = nanoseconds() + SPIN_NANOSECONDS; !is_in(worker, state); relax())
        if (nanoseconds() > deadline) return false;
    return true;
}

/* Sleeps until the next announcement. The state may have changed again by the time this returns. */
static void sleep_for(Worker *worker, State state) {
    mutex_lock(&worker->mutex);
    store_atomic(&worker->sleepers, load_atomic(&worker->sleepers) + 1);
    if (!is_in(worker, state)) condition_wait(&worker->changed, &worker->mutex);
    store_atomic(&worker->sleepers, load_atomic(&worker->sleepers) - 1);
    mutex_unlock(&worker->mutex);
}

static int64_t share_of(int64_t first, int64_t end) { return first | end << 32; }

/* Takes a chunk of `owner`'s share and does it. Returns false if nothing was left. */
static bool run_chunk(int owner, int self) {
    int64_t share, rest, first, units;
    do {
        share = load_atomic(&workers[owner].share);
        int64_t front = share & UINT32_MAX, back = share >> 32;
        if (front == back) return false;
        units = lesser(ceil_div(back - front, 3), job.largest_chunk);
        first = owner == self ? front : back - units;
        rest = owner == self ? share_of(front + units, back) : share_of(front, first);
    } while (!compare_and_swap(&workers[owner].share, share, rest));
    const Launch *launch = job.launch;
    int64_t end = lesser((first + units) * job.unit, launch->tasks);
    char *scratch = job.run->scratch + self * job.run->scratch_size;
    launch->kernel(job.run->table, launch->numbers, first * job.unit, end, scratch);
    return true;
}

/* Works until no share has anything left. Returns false if the run was interrupted. */
static bool work(int self) {
    for (int turn = 0; turn < job.threads; turn++)
        while (run_chunk((self + turn) % job.threads, self))
            if (self == 0 && job.run->interrupted(job.run)) return false;
    return true;
}

static ThreadResult serve(void *argument) {
    Worker *worker = argument;
    for (;;) {
        while (!spin_for(worker, OFFERED)) sleep_for(worker, OFFERED);
        if (!change(worker, OFFERED, WORKING)) continue;
        fesetenv(&job.environment); /* or a caller that flushes subnormals would get results that depend on threads */
        work((int)(worker - workers));
        announce(worker, IDLE);
    }
    return 0;
}

/* Returns how many of the wanted threads exist: the system may refuse some. */
static int start_workers(int wanted) {
    for (; started < wanted; started++) {
        Worker *worker = &workers[started];
        store_atomic(&worker->state, IDLE);
        store_atomic(&worker->sleepers, 0);
        worker->avoided_cpu = NO_CPU;
        mutex_initialize(&worker->mutex);
        condition_initialize(&worker->changed);
        if (!start_thread(&worker->thread, serve, worker)) return started;
    }
    return wanted;
}

static void avoid_cpu(Worker *worker, int cpu) {
    if (worker->avoided_cpu != cpu) keep_off_cpu(worker->thread, cpu);
    worker->avoided_cpu = cpu;
}

/* Wakes the worker on another CPU. Linux would often queue it behind its waker, in a virtual machine above all. */
static void offer(Worker *worker) {
    avoid_cpu(worker, current_cpu());
    announce(worker, OFFERED);
}

/* Withdraws the offer, or else waits until the worker has finished. */
static void recall(Worker *worker) {
    if (change(worker, OFFERED, IDLE) || spin_for(worker, IDLE)) return;
    avoid_cpu(worker, NO_CPU); /* it may have lost its core to another process, and ours is about to be free */
    while (!is_in(worker, IDLE)) sleep_for(worker, IDLE);
}

/* How many of `count` equal parts of a launch make up `work`: at least one. */
static int64_t parts_in(int64_t work, const Launch *launch, int64_t count) {
    return ceil_div(count, launch->work / work + 1);
}

static bool launch_together(const Launch *launch, Run *run, int threads) {
    job.launch = launch;
    job.run = run;
    job.threads = threads;
    job.unit = ceil_div(launch->tasks, lesser(launch->work / SMALLEST_CHUNK, INT32_MAX));
    int64_t units = ceil_div(launch->tasks, job.unit);
    job.largest_chunk = parts_in(LARGEST_CHUNK, launch, units);
    fegetenv(&job.environment);
    for (int k = 0; k < threads; k++)
        store_atomic(&workers[k].share, share_of(units * k / threads, units * (k + 1) / threads));
    for (int k = 1; k < threads; k++) offer(&workers[k]);

    bool finished = work(0);
    for (int k = 0; k < threads && !finished; k++) store_atomic(&workers[k].share, 0);
    for (int k = 1; k < threads; k++) recall(&workers[k]);
    return finished;
}

static bool launch_alone(const Launch *launch, Run *run) {
    int64_t step = launch->work < LARGEST_CHUNK ? launch->tasks : parts_in(LARGEST_CHUNK, launch, launch->tasks);
    for (int64_t begin = 0; begin < launch->tasks; begin += step) {
        launch->kernel(run->table, launch->numbers, begin, lesser(begin + step, launch->tasks), run->scratch);
        if (run->interrupted(run)) return false;
    }
    return true;
}

int pool_threads_for(const Launch *launch, int limit) {
    if (launch->tasks == TASKS_OF_A_DRIVER) return launch->work >= WORK_WORTH_A_WAKE_UP ? limit : 1;
    int64_t threads = lesser(lesser(launch->work / WORK_PER_THREAD, launch->tasks), limit);
    return threads > 1 ? (int)threads : 1;
}

static bool launch_in_loop(Run *run, const Stage *stage) {
    run->table = stage->table;
    return stage->tasks <= 0 || pool_launch(&(Launch){stage->kernel, stage->numbers, stage->tasks, stage->work}, run);
}

static bool drive(const Launch *launch, Run *run) {
    char *const *table = run->table;
    run->launch = launch_in_loop;
    run->launch_skewed = launch_skewed;
    bool finished = ((Driver)(void (*)(void))launch->kernel)(table, launch->numbers, run, run->scratch);
    run->table = table;
    return finished;
}

bool pool_launch(const Launch *launch, Run *run) {
    if (launch->tasks == TASKS_OF_A_DRIVER) return drive(launch, run);
    int threads = pool_threads_for(launch, run->threads);
    if (threads == 1 || !compare_and_swap(&taken, false, true)) return launch_alone(launch, run);
    /* A small launch would be over before a sleeper arrived. But in a quick series, the next one will gain. */
    bool is_shared = launch->work >= WORK_WORTH_A_WAKE_UP || nanoseconds() - last_launch_ended < SPIN_NANOSECONDS;
    bool finished = is_shared ? launch_together(launch, run, start_workers(threads)) : launch_alone(launch, run);
    last_launch_ended = nanoseconds();
    store_atomic(&taken, false);
    return finished;
}

/* A forked child has none of its parent's threads. */
static void forget_workers(void) {
    started = 1;
    store_atomic(&taken, false);
}

void pool_initialize(void) { at_fork(NULL, NULL, forget_workers); }
