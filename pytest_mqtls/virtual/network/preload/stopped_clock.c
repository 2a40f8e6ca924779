/* Preloaded into a virtual rig's broker. Mosquitto times each keep-alive on a monotonic clock, so with those
 * stopped, a slow host cannot make it drop a device. The network library times them in virtual time instead.
 */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STOPPED_AT_S 1000

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME)
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = (struct timespec){.tv_sec = STOPPED_AT_S};
    return 0;
}
