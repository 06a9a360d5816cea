/* Runs a GPU kernel's LLVM IR on a CPU: each thread of a block is a fiber, and NVVM's intrinsics are these functions. */
#include <stdint.h>
#include <ucontext.h>

enum { THREADS = 256, WARP = 32, STACK = 1 << 16 };

typedef struct {
    int arrived, round;
} Meeting;

void enter(const int64_t *arguments);
_Alignas(16) char shared[48 << 10];

static ucontext_t scheduler, fibers[THREADS];
static char stacks[THREADS][STACK], finished[THREADS];
static int thread, block, blocks;
static const int64_t *arguments;
static Meeting barrier, exchanges[THREADS];
static int64_t offered[THREADS];

static void meet(Meeting *meeting, int count) {
    int round = meeting->round;
    if (++meeting->arrived == count) *meeting = (Meeting){0, round + 1};
    while (meeting->round == round) swapcontext(&fibers[thread], &scheduler);
}

static void meet_lanes(uint32_t members) {
    meet(&exchanges[(thread & -WARP) + __builtin_ctz(members)], __builtin_popcount(members));
}

int read_ptx_sreg_tid_x(void) { return thread; }
int read_ptx_sreg_ctaid_x(void) { return block; }
int read_ptx_sreg_nctaid_x(void) { return blocks; }
void barrier_cta_sync_aligned_all(int number) { meet(&barrier, THREADS); }

int shfl_sync_idx_i32(uint32_t members, int value, int lane, int last_lane) {
    offered[thread] = value;
    meet_lanes(members);
    if (lane % WARP <= last_lane) value = (int)offered[(thread & -WARP) + lane % WARP];
    meet_lanes(members);
    return value;
}

uint32_t match_any_sync_i64(uint32_t members, int64_t value) {
    uint32_t same = 0;
    offered[thread] = value;
    meet_lanes(members);
    for (int lane = 0; lane < WARP; lane++) same |= (uint32_t)(offered[(thread & -WARP) + lane] == value) << lane;
    meet_lanes(members);
    return same & members;
}

static void run_thread(void) {
    enter(arguments);
    finished[thread] = 1;
}

void launch(const int64_t *given, int count) {
    for (arguments = given, blocks = count, block = 0; block < blocks; block++) {
        for (int k = 0; k < THREADS; k++) {
            getcontext(&fibers[k]);
            fibers[k].uc_stack = (stack_t){.ss_sp = stacks[k], .ss_size = STACK};
            fibers[k].uc_link = &scheduler;
            makecontext(&fibers[k], run_thread, 0);
            finished[k] = 0;
        }
        for (int running = 1; running;)
            for (running = thread = 0; thread < THREADS; thread++)
                if (!finished[thread]) running++, swapcontext(&scheduler, &fibers[thread]);
    }
}
