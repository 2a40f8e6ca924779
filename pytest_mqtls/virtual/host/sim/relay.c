/* Carries the byte stream to the real broker, and waits, with virtual time stopped, for all of its answer.
 *
 * Mosquitto has one thread. Once it has read our bytes, its answer to a PINGREQ on another connection proves
 * that it has dealt with them. A byte that comes later all the same is a rig fault, not a slower result.
 */
#include <errno.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "sim.h"

#define PATIENCE_S 20
#define MOST_PINGS 100000
#define KEPT_BOOTS 16

static int spare = -1, connection = -1;
static bool hung_up;

static int new_socket(void) {
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0)
        end(RIG_FAULT, "the simulator cannot open a socket: %m");
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){PATIENCE_S, 0}, sizeof(struct timeval));
    return fd;
}

/* A device that sleeps sends no FIN. The parent holds each boot's socket, so the broker sees none either. */
void relay_prepare_boot(void) {
    static int kept[KEPT_BOOTS];
    int *slot = &kept[lasting->boots % KEPT_BOOTS];
    if (lasting->boots >= KEPT_BOOTS)
        close(*slot);
    if (lasting->boots == 0)
        setsockopt(settings.control, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_S, 0},
                   sizeof(struct timeval));
    spare = *slot = new_socket();
}

bool relay_open(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, settings.broker_socket, sizeof address.sun_path - 1);
    connection = spare >= 0 ? spare : new_socket();
    spare = -1;
    hung_up = false;
    if (connect(connection, (struct sockaddr *)&address, sizeof address) == 0)
        return true;
    if (errno != ECONNREFUSED && errno != ENOENT)
        end(RIG_FAULT, "cannot connect to the broker at %s: %m", address.sun_path);
    close(connection);
    connection = -1;
    return false;
}

static void ping(void) {
    uint8_t bytes[2] = {0xc0, 0};
    if (send(settings.control, bytes, 2, MSG_NOSIGNAL) != 2 ||
        TEMP_FAILURE_RETRY(recv(settings.control, bytes, 2, MSG_WAITALL)) != 2 || bytes[0] != 0xd0)
        end(RIG_FAULT, "the broker stopped answering; see its log");
}

static bool unread(void) {
    int size = 0;
    ioctl(connection, SIOCOUTQ, &size);
    return size > 0;
}

static size_t drain(uint8_t *reply, size_t room) {
    size_t size = 0;
    while (!hung_up) {
        if (size == room)
            end(FIRMWARE_FAILURE, "it left too much of the broker's data unread");
        ssize_t part = recv(connection, reply + size, room - size, MSG_DONTWAIT);
        if (part < 0 && errno == EAGAIN)
            break;
        hung_up = part <= 0;
        size += hung_up ? 0 : (size_t)part;
    }
    return size;
}

void relay_check_silence(void) {
    uint8_t byte;
    if (connection >= 0 && !hung_up && (recv(connection, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN))
        end(RIG_FAULT,
            "the broker spoke or hung up out of turn, so virtual time cannot be trusted; see its log");
}

size_t relay_exchange(const uint8_t *data, size_t size, bool fin, uint8_t *reply, size_t room, bool *closed) {
    relay_check_silence();
    if (size && send(connection, data, size, MSG_NOSIGNAL) != (ssize_t)size)
        end(RIG_FAULT, "the broker stopped reading: %m");
    if (fin)
        shutdown(connection, SHUT_WR);
    for (int pings = 0; unread(); pings++) {
        if (pings == MOST_PINGS)
            end(RIG_FAULT, "the broker does not read what the device sends; see its log");
        ping();
    }
    if (fin)
        ping(); /* the end of the stream is read in a turn of its own, which no queue shows */
    size_t total = 0, part;
    do {
        ping();
        total += part = drain(reply + total, room - total);
    } while (part > 0 && !hung_up);
    *closed = hung_up;
    return total;
}

void relay_close(void) {
    relay_check_silence();
    shutdown(connection, SHUT_RDWR);
    close(connection);
    connection = -1;
}
