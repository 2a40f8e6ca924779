/* When to study a loop, and the jump in time that a proof allows. polls.h has the idea. */
#include <math.h>

#include "state.h"

#define READS_OF_A_SUSPECT 12u
#define MAX_ROUND_OPS 4000u
#define MAX_TURN_OPS 30000u
#define MAX_LAPS 4u
#define MAX_STRIDE 12u
#define LONGEST_REST_DOUBLINGS 6u
#define WORTHWHILE 3u /* a skip that saves this many times what its study took */
#define LONGEST_SKIP_TICKS TICKS_PER_S
/* What cannot be extrapolated is brought up to date by real laps, before anything else can look at it. */
#define REFRESHING_LAPS 2u

static struct pace *pace_of(struct polls *polls) {
    return polls->phase == STUDYING_TURNS ? &polls->turns : &polls->loops;
}

static void end_study(struct chip *chip, uint64_t skipped_ticks, uint64_t certain_until) {
    struct polls *polls = &chip->polls;
    struct pace *pace = pace_of(polls);
    uint64_t cost_ticks = chip->clock.now - skipped_ticks - polls->began_at;
    pace->rest_until = certain_until;
    if (skipped_ticks > WORTHWHILE * cost_ticks) {
        pace->failures = 0;
        pace->good_stride = polls->stride;
    } else {
        pace->rest_until += cost_ticks << MIN(pace->failures, LONGEST_REST_DOUBLINGS);
        pace->failures++;
    }
    polls->phase = NOT_STUDYING;
    polls->studying = false;
    polls->reads = 0;
}

void lx_give_up_study(struct chip *chip) {
    end_study(chip, 0, chip->clock.now);
}

void chip_note_effect(struct chip *chip) {
    struct polls *polls = &chip->polls;
    if (chip->gauges.measuring)
        return;
    if (polls->studying)
        lx_give_up_study(chip);
    polls->phase = NOT_STUDYING;
    polls->reads = 0;
    polls->turn_began_at = CHIP_NEVER;
}

/* Of what quiet instructions and stand-ins can change outside the registers and RAM. */
static uint64_t fingerprint(const struct chip *chip) {
    uint64_t print = (uint64_t)chip->interrupts.enabled << 32 | chip->core.ps;
    for (uint32_t posted = chip->posted; posted; posted &= posted - 1) {
        const struct task *task = &chip->tasks[__builtin_ctz(posted)];
        for (unsigned n = 0; n < task->count; n++) {
            const uint32_t *message = task->messages[(uint8_t)(task->first + n)];
            print = (print + posted + ((uint64_t)message[0] << 32 | message[1])) * 0x9e3779b97f4a7c15u;
        }
    }
    return print;
}

static void begin_lap(struct chip *chip) {
    struct polls *polls = &chip->polls;
    polls->lap_began_at = chip->clock.now;
    polls->fingerprint = fingerprint(chip);
    polls->random_state_before_lap = chip->peripherals.random_state;
    polls->rounds = 0;
    polls->laps++;
    lx_begin_lap(chip, polls->phase == STUDYING_TURNS ? MAX_TURN_OPS * 2 : MAX_ROUND_OPS);
}

/* A sketch that yields in several places goes through them in a cycle. This is its length, or 1. */
static unsigned turns_in_cycle(const struct polls *polls) {
    for (unsigned length = 1; length <= REMEMBERED_TURNS / 2; length++) {
        unsigned back = 1, enough = MAX(2 * length, REMEMBERED_TURNS / 8);
        while (back + length <= enough &&
               polls->yielded_in[(polls->turn_count - back) % REMEMBERED_TURNS] ==
                   polls->yielded_in[(polls->turn_count - back - length) % REMEMBERED_TURNS])
            back++;
        if (back + length > enough)
            return length;
    }
    return 1;
}

/* A loop may repeat itself only every few rounds. So after a failure other strides are tried in turn. */
static void begin_study(struct chip *chip, enum polls_phase phase) {
    struct polls *polls = &chip->polls;
    polls->phase = phase;
    const struct pace *pace = pace_of(polls);
    polls->stride = pace->failures % 2 ? 1 + pace->failures / 2 % MAX_STRIDE : pace->good_stride;
    polls->rounds_in_lap = polls->stride * (phase == STUDYING_TURNS ? turns_in_cycle(polls) : 1);
    polls->studying = true;
    polls->began_at = chip->clock.now;
    polls->laps = 0;
    lx_begin_study(chip);
    begin_lap(chip);
}

static uint64_t laps_within_horizon(const struct horizon *horizon, uint64_t lap_ticks) {
    double bound = fmin(horizon->laps, fmin(horizon->ticks, LONGEST_SKIP_TICKS) / (double)lap_ticks);
    return bound > 1 ? (uint64_t)ceil(bound) - 1 : 0;
}

static void skip(struct chip *chip, const struct chip_backtrace *where) {
    struct polls *polls = &chip->polls;
    uint64_t now = chip->clock.now, lap_ticks = now - polls->lap_began_at;
    uint64_t certain = now + laps_within_horizon(&polls->study.horizon, lap_ticks) * lap_ticks;
    uint64_t disturbance = lx_next_disturbance(chip), until = MIN(certain, disturbance);
    if (polls->phase == STUDYING_TURNS && chip->config.quiet_until && until > now) {
        uint64_t quiet = chip->config.quiet_until(chip->config.context, until);
        until = polls->studying ? MAX(MIN(until, quiet), now) : now;
    }
    uint64_t laps = (until - now) / lap_ticks;
    if (lx_lap_leaves_unknowns(chip))
        laps -= MIN(laps, REFRESHING_LAPS);

    uint64_t ticks = laps * lap_ticks;
    lx_extrapolate(chip, laps, ticks, polls->phase == STUDYING_LOOP);
    chip->peripherals.random_state +=
        laps * (chip->peripherals.random_state - polls->random_state_before_lap);
    lx_pass_time(chip, ticks, &chip->clock.polling_ticks, where);
    if (chip->interrupts.fed_at >= polls->lap_began_at)
        chip->interrupts.fed_at += ticks;
    if (chip->interrupts.hard_fed_at >= polls->lap_began_at)
        chip->interrupts.hard_fed_at += ticks;
    polls->skipped_in_turn_ticks += ticks;
    end_study(chip, ticks, until);
}

static void end_round(struct chip *chip, const struct chip_backtrace *where) {
    struct polls *polls = &chip->polls;
    if (++polls->rounds < polls->rounds_in_lap)
        return;
    if (fingerprint(chip) == polls->fingerprint && lx_lap_proves_loop(chip, polls->phase == STUDYING_LOOP))
        skip(chip, where);
    else if (polls->laps < MAX_LAPS)
        begin_lap(chip);
    else
        lx_give_up_study(chip);
}

/* Loops that do not yield */

bool lx_polls_need_attention(const struct chip *chip) {
    return chip->polls.phase == LOOP_SUSPECTED || chip->polls.phase == STUDYING_LOOP;
}

void lx_attend_to_polls(struct chip *chip) {
    struct polls *polls = &chip->polls;
    uint32_t here[] = {chip->core.pc, chip->core.a[1],
                       chip->frames[chip->core.frame % FRAME_SLOTS].return_pc};
    if (polls->phase == LOOP_SUSPECTED) {
        memcpy(polls->anchor, here, sizeof here);
        begin_study(chip, STUDYING_LOOP);
    } else if (!memcmp(polls->anchor, here, sizeof here) && chip->clock.now > polls->lap_began_at) {
        end_round(chip, NULL);
    }
}

void lx_polled(struct chip *chip, uint64_t steady_until) {
    struct polls *polls = &chip->polls;
    if (polls->studying) {
        polls->study.horizon.ticks =
            fmin(polls->study.horizon.ticks, (double)(steady_until - chip->clock.now));
    } else if (++polls->reads >= READS_OF_A_SUSPECT && chip->clock.now >= polls->loops.rest_until &&
               chip->config.skip_polls && !chip->gauges.measuring) {
        polls->phase = LOOP_SUSPECTED;
        chip->clock.attention_at = 0;
    }
}

void lx_clock_read(struct chip *chip, uint64_t step_ticks, uint64_t phase_ticks, bool counts_down) {
    struct polls *polls = &chip->polls;
    polls->clock_read_at = chip->clock.now;
    if (polls->in_millis)
        return;
    lx_polled(chip, CHIP_NEVER);
    if (!polls->studying)
        return;
    struct motion motion = {.kind = TICKING,
                            .rate = 1 / (double)step_ticks,
                            .fraction = (double)phase_ticks / (double)step_ticks};
    if (polls->study.target == NO_TARGET)
        lx_hold(&polls->study.horizon, motion);
    else
        lx_set_register_motion(&polls->study, polls->study.target, counts_down ? lx_negated(motion) : motion);
}

/* The generator's state only counts, so a skip can move it on by all the numbers that it leaves out. */
bool lx_random_read(struct chip *chip) {
    struct study *study = &chip->polls.study;
    if (chip->polls.studying && study->target != NO_TARGET)
        lx_set_register_motion(study, study->target, (struct motion){.kind = UNKNOWN});
    return !chip->polls.studying || study->target != NO_TARGET;
}

/* The core's millis divides by multiplying, with carries that no motion describes. So it is taken as a whole
 * for a clock, if its result is indeed that of one. */
static void millis_begins(struct chip *chip, void *context) {
    (void)context;
    chip->polls.in_millis = true;
    chip->polls.clock_read_at = chip->clock.reset_at;
    chip->core.frame |= FRAME_READS_MILLIS;
}

void lx_millis_returns(struct chip *chip) {
    struct polls *polls = &chip->polls;
    uint64_t ticks = polls->clock_read_at - chip->clock.reset_at, wrap_ticks = TICKS_PER_US << 32;
    uint32_t milliseconds = chip->core.a[2];
    polls->in_millis = false;
    if (milliseconds != (uint32_t)(ticks / TICKS_PER_MS)) { /* older cores lose 296 us at each wrap */
        milliseconds -= (uint32_t)(ticks / wrap_ticks * (wrap_ticks / TICKS_PER_MS));
        ticks %= wrap_ticks;
    }
    polls->study.target = 2;
    if (milliseconds == (uint32_t)(ticks / TICKS_PER_MS))
        lx_clock_read(chip, TICKS_PER_MS, ticks % TICKS_PER_MS, false);
    else
        chip_note_effect(chip);
}

/* Tasks that post themselves */

void lx_turn_begins(struct chip *chip) {
    struct polls *polls = &chip->polls;
    uint64_t now = chip->clock.now;
    if (polls->phase != STUDYING_TURNS || now != polls->turn_ended_at)
        chip_note_effect(chip);
    if (!polls->studying && polls->turn_was_quiet && now >= polls->turns.rest_until &&
        chip->config.skip_polls)
        begin_study(chip, STUDYING_TURNS);
    polls->study.moving = 0;
    polls->in_millis = false;
    polls->turn_began_at = now;
    polls->skipped_in_turn_ticks = 0;
    polls->polling_before_turn_ticks = chip->clock.polling_ticks;
}

void lx_turn_ends(struct chip *chip, uint32_t task_function) {
    struct polls *polls = &chip->polls;
    uint64_t waited_ticks =
        chip->clock.polling_ticks - polls->polling_before_turn_ticks - polls->skipped_in_turn_ticks;
    uint64_t work_ticks = chip->clock.now - polls->turn_began_at - waited_ticks;
    polls->turn_was_quiet = polls->turn_began_at != CHIP_NEVER && chip->posted &&
                            work_ticks < MAX_TURN_OPS * chip->clock.instruction_ticks;
    uint32_t hash = 0;
    for (unsigned depth = 0; depth < chip->yielded.depth; depth++)
        hash = hash * 31 + chip->yielded.frames[depth];
    polls->yielded_in[polls->turn_count++ % REMEMBERED_TURNS] = hash;
    if (polls->phase == STUDYING_TURNS && chip->posted) {
        struct chip_backtrace in_loop = {.frames = {task_function}, .depth = 1};
        if (polls->loop_function)
            in_loop = (struct chip_backtrace){.frames = {polls->loop_function, task_function}, .depth = 2};
        end_round(chip, chip->yielded.depth ? &chip->yielded : &in_loop);
    } else {
        chip_note_effect(chip);
    }
    polls->turn_ended_at = chip->clock.now;
}

bool lx_install_polls(struct chip *chip) {
    uint32_t loop_in_c = lx_symbol(chip, "loop");
    chip->polls.loop_function = loop_in_c ? loop_in_c : lx_symbol(chip, "_Z4loopv");
    return lx_watch(chip, "millis", millis_begins);
}

void lx_reset_polls(struct chip *chip) {
    struct polls *polls = &chip->polls;
    polls->phase = NOT_STUDYING;
    polls->studying = polls->in_millis = polls->turn_was_quiet = false;
    polls->reads = 0;
    polls->turn_count = 0;
    memset(polls->yielded_in, 0, sizeof polls->yielded_in);
    polls->loops = polls->turns = (struct pace){.good_stride = 1};
}
