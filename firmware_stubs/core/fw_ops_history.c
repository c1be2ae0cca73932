/* Operations on a signal's past: delay line, low-pass filter, median and time unchanged. */
#include "fw_ops.h"

enum { DELAY_HEAD, DELAY_FILLED, DELAY_RING };

static bool delay_is_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    const int32_t length = (int32_t)op->state_words - DELAY_RING;
    bool sound = fw_has_shape(op, 1, op->outputs, op->outputs, op->state_words);
    for (uint32_t i = 0; sound && (i < op->outputs); i++) {
        sound = (call->params[i] >= 1) && (call->params[i] <= length);
    }
    return sound;
}

static void delay_run(const fw_call_t *call)
{
    const int32_t length = (int32_t)call->op->state_words - DELAY_RING;
    const int32_t head = call->state[DELAY_HEAD];
    const int32_t filled = call->state[DELAY_FILLED];
    int32_t *ring = &call->state[DELAY_RING];
    for (uint32_t i = 0; i < call->op->outputs; i++) {
        const int32_t lag = call->params[i];
        const int32_t slot = (head >= lag) ? (head - lag) : (head - lag + length);
        call->y[i] = (lag <= filled) ? ring[slot] : FW_MARK_STALE;
    }
    ring[head] = call->x[0];
    call->state[DELAY_HEAD] = ((head + 1) < length) ? (head + 1) : 0;
    call->state[DELAY_FILLED] = (filled < length) ? (filled + 1) : length;
}

const fw_kind_t fw_kind_delay = {delay_is_sound, delay_run, true, true};

/* Once settled, the filter sees an input no further from its level than LOWPASS_REACH, unless
 * the way leads back to zero. */
enum { LOWPASS_GAIN, LOWPASS_WARM_UP, LOWPASS_LONGEST_GAP, LOWPASS_REACH, LOWPASS_PARAMS };
enum { LOWPASS_LEVEL, LOWPASS_REMAINDER, LOWPASS_SEEN, LOWPASS_GAP, LOWPASS_STATE };

static bool lowpass_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, 1, 1, LOWPASS_PARAMS, LOWPASS_STATE) &&
           (call->params[LOWPASS_GAIN] >= 1) && (call->params[LOWPASS_GAIN] <= FW_Q30) &&
           (call->params[LOWPASS_REACH] >= 0);
}

static void lowpass_count_gap(const fw_call_t *call)
{
    if (call->state[LOWPASS_GAP] < call->params[LOWPASS_LONGEST_GAP]) {
        call->state[LOWPASS_GAP]++;
    } else {
        call->state[LOWPASS_SEEN] = 0;
    }
}

static int64_t lowpass_limit(int64_t distance, int64_t to_zero, int64_t reach)
{
    return fw_clamp(distance, (to_zero < -reach) ? to_zero : -reach,
                    (to_zero > reach) ? to_zero : reach);
}

static void lowpass_run(const fw_call_t *call)
{
    int32_t *state = call->state;
    if (fw_is_mark(call->least)) {
        if (call->least != FW_MARK_OVERDUE) {
            lowpass_count_gap(call);
        }
        call->y[0] = call->least;
        return;
    }
    const int32_t seen = (state[LOWPASS_SEEN] < FW_MAX) ? (state[LOWPASS_SEEN] + 1) : FW_MAX;
    int32_t gain = call->params[LOWPASS_GAIN];
    int64_t distance = (int64_t)call->x[0] - state[LOWPASS_LEVEL];
    if (((int64_t)seen * gain) < FW_Q30) {
        /* A plain mean until it weighs less than the filter, so the start leaves no transient. */
        gain = FW_Q30 / seen;
    } else {
        distance = lowpass_limit(distance, -state[LOWPASS_LEVEL], call->params[LOWPASS_REACH]);
    }
    /* Carrying the remainder keeps a slow filter from stalling short of its input. */
    const int64_t pull = (distance * gain) + state[LOWPASS_REMAINDER];
    const int64_t move = fw_round_shift(pull, 30);
    state[LOWPASS_LEVEL] = fw_saturate(state[LOWPASS_LEVEL] + move);
    state[LOWPASS_REMAINDER] = (int32_t)(pull - (move * FW_Q30));
    state[LOWPASS_SEEN] = seen;
    state[LOWPASS_GAP] = 0;
    call->y[0] = (seen >= call->params[LOWPASS_WARM_UP]) ? state[LOWPASS_LEVEL] : FW_MARK_STALE;
}

const fw_kind_t fw_kind_lowpass = {lowpass_is_sound, lowpass_run, true, false};

static bool median_is_sound(const fw_call_t *call) { return fw_has_shape(call->op, 3, 1, 0, 0); }

static void median_run(const fw_call_t *call)
{
    const int32_t *x = call->x;
    const int32_t low = (x[0] < x[1]) ? x[0] : x[1];
    const int32_t high = (x[0] < x[1]) ? x[1] : x[0];
    call->y[0] = (int32_t)fw_clamp(x[2], low, high);
}

const fw_kind_t fw_kind_median = {median_is_sound, median_run, false, false};

enum { UNCHANGED_VALUE, UNCHANGED_RUN, UNCHANGED_STATE };

static bool unchanged_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, 1, 1, 0, UNCHANGED_STATE);
}

static void unchanged_run(const fw_call_t *call)
{
    int32_t *state = call->state;
    const int32_t before = (call->x[0] == state[UNCHANGED_VALUE]) ? state[UNCHANGED_RUN] : 0;
    state[UNCHANGED_VALUE] = call->x[0];
    state[UNCHANGED_RUN] = fw_saturate((int64_t)before + 1);
    call->y[0] = before;
}

const fw_kind_t fw_kind_unchanged = {unchanged_is_sound, unchanged_run, false, false};
