/* Two builds on one seed meet the same luck in each cycle, whatever either did in the cycles before. */
#include <math.h>

#include "sim.h"

/* One step of SplitMix64. */
static uint64_t mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

uint64_t draw_bits(enum stream stream) {
    return mix(mix(mix(mix(settings.seed) ^ lasting->marks) ^ stream) ^ lasting->draws[stream]++);
}

/* From 0, and below 1. */
double draw_uniform(enum stream stream) {
    return (double)(draw_bits(stream) >> 11) * 0x1p-53;
}

double draw_normal(enum stream stream) {
    double radius = sqrt(-2 * log(1 - draw_uniform(stream)));
    return radius * cos(2 * M_PI * draw_uniform(stream));
}
