/* Large blocks of memory, aligned to a cache line and reused. It knows nothing of Python. */
#pragma once

#include <stddef.h>

void buffers_initialize(void);

/* A block of at least `size` bytes, or NULL if the system has no more memory. */
void *buffer_acquire(size_t size);

void buffer_release(void *data);

size_t buffer_capacity(void *data);

/* The bytes that wait to be reused. */
size_t buffers_kept(void);
