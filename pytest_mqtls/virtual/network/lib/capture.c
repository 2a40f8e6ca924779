#include "capture.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAGIC 0xa1b2c3d4 /* tells a reader the byte order, and that times are in microseconds */
#define LINKTYPE_RAW 101
#define KEPT_BYTES 65535

static bool write_whole(int file, const void *head, size_t head_size, const void *body, size_t size) {
    struct iovec parts[] = {{(void *)head, head_size}, {(void *)body, size}};
    errno = ENOSPC; /* what a short write means */
    return writev(file, parts, 2) == (ssize_t)(head_size + size);
}

int capture_open(const char *path) {
    static const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t reserved[2], kept_bytes, link_type;
    } header = {MAGIC, 2, 4, {0, 0}, KEPT_BYTES, LINKTYPE_RAW};
    /* Private, since a plain connection shows its login. */
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file >= 0 && lseek(file, 0, SEEK_END) <= 0 && !write_whole(file, &header, sizeof header, NULL, 0)) {
        close(file);
        return -1;
    }
    return file;
}

bool capture_write(int file, uint64_t time_us, const void *packet, size_t size) {
    uint32_t kept = (uint32_t)MIN(size, KEPT_BYTES);
    uint32_t header[] = {(uint32_t)(time_us / 1000000), (uint32_t)(time_us % 1000000), kept, (uint32_t)size};
    return write_whole(file, header, sizeof header, packet, kept);
}
