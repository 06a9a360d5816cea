/* Runs many rounds of a few launches so that each tile is used several times while it is in cache.
 *
 * Task k of a launch needs only tasks k - 1 to k + 1 of the one before. A block of DEPTH launches is cut into trapezoids,
 * which narrow by one task on each side with each launch, and the triangles between them. Each is walked in diagonals.
 */
#include "pool.h"

#define DEPTH 8
#define WIDTH 64 /* tasks, at the base of a trapezoid */

typedef struct {
    const Stage *stages;
    int64_t count, depth, tasks;
} Block;

static void run_task(const Block *block, int64_t level, int64_t task, char *scratch) {
    const Stage *stage = &block->stages[level % block->count];
    if (task >= 0 && task < stage->tasks) stage->kernel(stage->table, stage->numbers, task, task + 1, scratch);
}

static void trapezoids(char *const *table, const int64_t *numbers, int64_t begin, int64_t end, char *scratch) {
    const Block *block = (const Block *)numbers;
    for (int64_t base = begin * WIDTH; base < end * WIDTH; base += WIDTH)
        for (int64_t diagonal = 0; diagonal < WIDTH; diagonal++)
            for (int64_t level = 0; level < block->depth && 2 * level <= diagonal; level++)
                run_task(block, level, base + diagonal - level, scratch);
}

static void triangles(char *const *table, const int64_t *numbers, int64_t begin, int64_t end, char *scratch) {
    const Block *block = (const Block *)numbers;
    for (int64_t tip = begin * WIDTH; tip < end * WIDTH; tip += WIDTH)
        for (int64_t diagonal = 0; diagonal < 2 * block->depth; diagonal++)
            for (int64_t level = diagonal / 2 + 1; level < block->depth; level++)
                run_task(block, level, tip + diagonal - level, scratch);
}

bool launch_skewed(Run *run, const Stage *stages, int64_t count, int64_t rounds) {
    Block block = {stages, count, 0, 0};
    int64_t work = 0;
    for (int64_t k = 0; k < count; k++) {
        if (stages[k].tasks > block.tasks) block.tasks = stages[k].tasks;
        work += stages[k].work / count;
    }
    int64_t pieces = (block.tasks + WIDTH - 1) / WIDTH, each = DEPTH / count;
    for (int64_t done = 0; done < rounds; done += each) {
        block.depth = count * (rounds - done < each ? rounds - done : each);
        if (!pool_launch(&(Launch){trapezoids, (int64_t *)&block, pieces, work * block.depth}, run) ||
            !pool_launch(&(Launch){triangles, (int64_t *)&block, pieces + 1, work * block.depth / DEPTH}, run))
            return false;
    }
    return true;
}
