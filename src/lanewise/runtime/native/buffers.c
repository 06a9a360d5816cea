/* Page faults on a fresh result cost more than filling it, so freed blocks wait a moment for the next call. */
#include "buffers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "system.h"

#define HUGE_PAGE ((size_t)2 << 20)
#define MOST_BLOCKS 64
#define MOST_BYTES ((size_t)512 << 20)
#define NEGLIGIBLE_BYTES ((size_t)4 << 20) /* not worth a thread to give back */
#define IDLE_NANOSECONDS 1000000000

/* It lies just before the data. */
typedef struct {
    char *base;
    size_t mapped; /* 0 for a block from malloc */
    size_t capacity;
    int64_t released_at;
} Header;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Header *kept[MOST_BLOCKS]; /* the oldest first */
static int kept_count;
static size_t kept_bytes;
static pthread_t sweeper;
static bool sweeping;

static Header *header_of(void *data) { return (Header *)data - 1; }

static char *align_up(char *pointer, size_t alignment) { return pointer + (-(uintptr_t)pointer & (alignment - 1)); }

static void *allocate(size_t size) {
    if (size > PTRDIFF_MAX) return NULL;
    bool huge = size >= HUGE_PAGE;
    size_t alignment = huge ? HUGE_PAGE : CACHE_LINE, length = sizeof(Header) + alignment + size;
    char *base = huge ? mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : malloc(length);
    if (!base || base == MAP_FAILED) return NULL;
    char *data = align_up(base + sizeof(Header), alignment);
#ifdef MADV_HUGEPAGE
    if (huge) madvise(data, size, MADV_HUGEPAGE);
#endif
    *header_of(data) = (Header){.base = base, .mapped = huge ? length : 0, .capacity = size};
    return data;
}

static void give_back(Header *block) {
    if (block->mapped)
        munmap(block->base, block->mapped);
    else
        free(block->base);
}

static Header *take(int position) {
    Header *block = kept[position];
    memmove(kept + position, kept + position + 1, (size_t)(--kept_count - position) * sizeof *kept);
    kept_bytes -= block->capacity;
    return block;
}

static void lock(void) { pthread_mutex_lock(&mutex); }

static void unlock(void) { pthread_mutex_unlock(&mutex); }

static void give_back_older_than(int64_t moment) {
    while (kept_count && kept[0]->released_at <= moment) give_back(take(0));
}

/* A thread that lives only while there is something to give back. */
static void *sweep(void *unused) {
    for (bool more = true; more;) {
        nanosleep(&(struct timespec){.tv_nsec = IDLE_NANOSECONDS / 4}, NULL);
        lock();
        give_back_older_than(nanoseconds() - IDLE_NANOSECONDS);
        more = sweeping = kept_count > 0;
        unlock();
    }
    return unused;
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

/* A child would have to copy each page that it wrote, and it has no sweeper. */
static void start_afresh(void) {
    give_back_older_than(INT64_MAX);
    sweeping = false;
    unlock();
}

void buffers_initialize(void) { pthread_atfork(lock, unlock, start_afresh); }
