#include "draws.h"

#include <math.h>
#include <string.h>

/* One step of SplitMix64. */
static uint64_t mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

void draws_next_cycle(struct draws *draws) {
    draws->cycle++;
    memset(draws->taken, 0, sizeof draws->taken);
}

uint64_t draw_bits(struct draws *draws, enum stream stream) {
    return mix(mix(mix(mix(draws->seed) ^ draws->cycle) ^ stream) ^ draws->taken[stream]++);
}

double draw_uniform(struct draws *draws, enum stream stream) {
    return (double)(draw_bits(draws, stream) >> 11) * 0x1p-53;
}

double draw_normal(struct draws *draws, enum stream stream) {
    double radius = sqrt(-2 * log(1 - draw_uniform(draws, stream)));
    return radius * cos(2 * M_PI * draw_uniform(draws, stream));
}
