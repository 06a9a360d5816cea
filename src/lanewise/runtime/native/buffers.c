/* A cache of freed blocks of memory. Page faults on a fresh result cost more than filling it, so a freed block is kept
 * for a moment, in case the next call can use it. */
#include "buffers.h"

#include <stdlib.h>
#include <string.h>

#include "system.h"

#define HUGE_PAGE ((size_t)2 << 20)
#define MOST_BLOCKS 64
#define MOST_BYTES ((size_t)512 << 20)
#define NEGLIGIBLE_BYTES ((size_t)4 << 20) /* not worth a thread to give back */
#define IDLE_NANOSECONDS 1000000000

/* A block's bookkeeping, which lies just before its data. */
typedef struct {
    char *base;
    size_t mapped; /* 0 for a block from malloc */
    size_t capacity;
    int64_t released_at;
} Header;

static Mutex mutex;
static Header *kept[MOST_BLOCKS]; /* the oldest first */
static int kept_count;
static size_t kept_bytes;
static Thread sweeper;
static bool sweeping;

static Header *header_of(void *data) { return (Header *)data - 1; }

static char *align_up(char *pointer, size_t alignment) { return pointer + (-(uintptr_t)pointer & (alignment - 1)); }

static void *allocate(size_t size) {
    if (size > PTRDIFF_MAX) return NULL;
    bool huge = size >= HUGE_PAGE;
    size_t alignment = huge ? HUGE_PAGE : CACHE_LINE, length = sizeof(Header) + alignment + size;
    char *base = huge ? pages_allocate(length) : malloc(length);
    if (!base) return NULL;
    char *data = align_up(base + sizeof(Header), alignment);
    if (huge) pages_prefer_huge(data, size);
    *header_of(data) = (Header){.base = base, .mapped = huge ? length : 0, .capacity = size};
    return data;
}

static void give_back(Header *block) {
    if (block->mapped)
        pages_free(block->base, block->mapped);
    else
        free(block->base);
}

static Header *take(int position) {
    Header *block = kept[position];
    memmove(kept + position, kept + position + 1, (size_t)(--kept_count - position) * sizeof *kept);
    kept_bytes -= block->capacity;
    return block;
}

static void lock(void) { mutex_lock(&mutex); }

static void unlock(void) { mutex_unlock(&mutex); }

static void give_back_older_than(int64_t moment) {
    while (kept_count && kept[0]->released_at <= moment) give_back(take(0));
}

/* The thread that frees idle blocks. It lives only while some are kept. */
static ThreadResult sweep(void *unused) {
    for (bool more = true; more;) {
        sleep_milliseconds(IDLE_NANOSECONDS / 1000000 / 4);
        lock();
        give_back_older_than(nanoseconds() - IDLE_NANOSECONDS);
        more = sweeping = kept_count > 0;
        unlock();
    }
    return 0;
}

static bool serves(size_t capacity, size_t size) { return capacity >= size && capacity - size <= size / 4; }

void *buffer_acquire(size_t size) {
    void *data = NULL;
    lock();
    for (int k = kept_count - 1; k >= 0 && !data; k--) /* the newest is the likeliest to be in cache */
        if (serves(kept[k]->capacity, size)) data = take(k) + 1;
    for (int k = 0; k < kept_count && !data; k++)
        if (serves(size, kept[k]->capacity)) { /* the new block can do its work too */
            give_back(take(k));
            break;
        }
    if (!data && !(data = allocate(size))) {
        give_back_older_than(INT64_MAX);
        data = allocate(size);
    }
    unlock();
    return data;
}

void buffer_release(void *data) {
    Header *block = header_of(data);
    if (block->capacity > MOST_BYTES) {
        give_back(block);
        return;
    }
    lock();
    while (kept_count == MOST_BLOCKS || kept_bytes + block->capacity > MOST_BYTES) give_back(take(0));
    block->released_at = nanoseconds();
    kept[kept_count++] = block;
    kept_bytes += block->capacity;
    if (!sweeping && kept_bytes > NEGLIGIBLE_BYTES) sweeping = start_thread(&sweeper, sweep, NULL);
    unlock();
}

size_t buffer_capacity(void *data) { return header_of(data)->capacity; }

size_t buffers_kept(void) {
    lock();
    size_t bytes = kept_bytes;
    unlock();
    return bytes;
}

/* Frees the kept blocks in a forked child, which has no sweeper and would have to copy each page that it wrote. */
static void start_afresh(void) {
    give_back_older_than(INT64_MAX);
    sweeping = false;
    unlock();
}

void buffers_initialize(void) {
    mutex_initialize(&mutex);
    at_fork(lock, unlock, start_afresh);
}
