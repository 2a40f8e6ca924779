/* The lx106 cannot divide. A board has these routines in ROM, so Debian's libgcc leaves them out. */
#include <stdint.h>

uint32_t __udivsi3(uint32_t dividend, uint32_t divisor) {
    uint32_t quotient = 0;
    for (int bit = 31; bit >= 0; bit--) {
        if (dividend >> bit >= divisor) {
            dividend -= divisor << bit;
            quotient |= 1u << bit;
        }
    }
    return quotient;
}

uint32_t __umodsi3(uint32_t dividend, uint32_t divisor) {
    return dividend - __udivsi3(dividend, divisor) * divisor;
}

int32_t __divsi3(int32_t dividend, int32_t divisor) {
    uint32_t size = __udivsi3(dividend < 0 ? -(uint32_t)dividend : (uint32_t)dividend,
                              divisor < 0 ? -(uint32_t)divisor : (uint32_t)divisor);
    return (int32_t)((dividend < 0) == (divisor < 0) ? size : -size);
}
