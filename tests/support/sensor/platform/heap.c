/* The first block that fits. Each block starts with its size, and the blocks fill the heap end to end. */
#include "platform.h"
#include "sdk.h"

struct block {
    uint32_t bytes, used;
};

extern struct block heap_start[], heap_end[];
static uint32_t used_bytes;

static struct block *after(struct block *block) {
    return block + block->bytes / sizeof *block;
}

void *malloc(size_t size) {
    static bool begun;
    if (!begun)
        *heap_start = (struct block){free_heap_bytes(), false};
    begun = true;
    uint32_t bytes = (size + 2 * sizeof(struct block) - 1) & -sizeof(struct block);
    for (struct block *block = heap_start; block < heap_end; block = after(block)) {
        while (!block->used && after(block) < heap_end && !after(block)->used)
            block->bytes += after(block)->bytes;
        if (block->used || block->bytes < bytes)
            continue;
        uint32_t left_bytes = block->bytes - bytes;
        *block = (struct block){bytes, true};
        if (left_bytes)
            *after(block) = (struct block){left_bytes, false};
        used_bytes += bytes;
        return block + 1;
    }
    return NULL;
}

void free(void *memory) {
    if (!memory)
        return;
    struct block *block = (struct block *)((uintptr_t)memory - sizeof *block);
    block->used = false;
    used_bytes -= block->bytes;
}

uint32_t free_heap_bytes(void) {
    return (heap_end - heap_start) * sizeof(struct block) - used_bytes;
}

CALLED_BY_SDK uint32_t xPortGetFreeHeapSize(void) {
    return free_heap_bytes();
}
