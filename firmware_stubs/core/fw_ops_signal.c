/* Sizes and feedback: norm, ratio, logarithm, and the two ends of a recursive model. */
#include "fw_norm.h"
#include "fw_ops.h"

/* MISRA 10.1: a sum of squares, which is never negative, is shifted to split and join its
 * halves. */

/* The root of the inputs' summed squares, after a first-order filter on that sum. */
enum { NORM_GAIN, NORM_PARAMS };
enum { NORM_HIGH, NORM_LOW, NORM_SEEN, NORM_STATE };
enum { HALF_BITS = 31 };

static bool norm_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, call->op->inputs, 1, NORM_PARAMS, NORM_STATE) &&
           (call->params[NORM_GAIN] >= 1) && (call->params[NORM_GAIN] <= FW_Q30);
}

/* value * gain / 2^30, in two parts so that a value of 62 bits can't overflow. */
static int64_t scale_wide(int64_t value, int32_t gain)
{
    const int64_t high = fw_floor_shift(value, 30);
    return (high * gain) + fw_round_shift((value - (high * FW_Q30)) * gain, 30);
}

static void norm_run(const fw_call_t *call)
{
    int32_t *state = call->state;
    int32_t gain = call->params[NORM_GAIN];
    if (((int64_t)state[NORM_SEEN] * gain) < (FW_Q30 - gain)) {
        state[NORM_SEEN]++;
        gain = FW_Q30 / state[NORM_SEEN];
    }
    int64_t power = ((int64_t)state[NORM_HIGH] << HALF_BITS) + state[NORM_LOW];
    power += scale_wide(fw_sum_of_squares(call->x, call->op->inputs) - power, gain);
    state[NORM_HIGH] = (int32_t)(power >> HALF_BITS);
    state[NORM_LOW] = (int32_t)(power & INT32_MAX);
    call->y[0] = fw_square_root(power);
}

const fw_kind_t fw_kind_norm = {norm_is_sound, norm_run, false, false};

/* The first input times 2^20, over the second, which counts as at least the parameter. */
static bool ratio_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, 2, 1, 1, 0) && (call->params[0] >= 1);
}

static void ratio_run(const fw_call_t *call)
{
    const int64_t divisor = fw_clamp(call->x[1], call->params[0], INT32_MAX);
    call->y[0] = fw_saturate(((int64_t)call->x[0] * FW_Q20) / divisor);
}

const fw_kind_t fw_kind_ratio = {ratio_is_sound, ratio_run, false, false};

/* log2 of each input in Q20. An input counts as at least the parameter. */
static bool log_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, call->op->inputs, call->op->inputs, 1, 0) &&
           (call->params[0] >= 1);
}

static void log_run(const fw_call_t *call)
{
    for (uint32_t i = 0; i < call->op->inputs; i++) {
        call->y[i] = fw_log2((uint32_t)fw_clamp(call->x[i], call->params[0], FW_MAX));
    }
}

const fw_kind_t fw_kind_log = {log_is_sound, log_run, false, false};

/* The input's last value that wasn't a mark, and the parameter until there is one. Every signal
 * starts stale, so a loop of wires needs this to get going. */
enum { HOLD_VALUE, HOLD_FILLED, HOLD_STATE };

static bool hold_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, 1, 1, 1, HOLD_STATE) && !fw_is_mark(call->params[0]);
}

static void hold_run(const fw_call_t *call)
{
    if (!fw_is_mark(call->least)) {
        call->state[HOLD_VALUE] = call->x[0];
        call->state[HOLD_FILLED] = 1;
    }
    call->y[0] = (call->state[HOLD_FILLED] != 0) ? call->state[HOLD_VALUE] : call->params[0];
}

const fw_kind_t fw_kind_hold = {hold_is_sound, hold_run, true, false};

/* The input, except that a mark lingers: for SETTLE_TICKS after the start, stale or outside, and
 * for SETTLE_OVERDUE_TICKS after overdue. */
enum { SETTLE_TICKS, SETTLE_OVERDUE_TICKS, SETTLE_PARAMS };
enum { SETTLE_SERVED, SETTLE_MARK, SETTLE_STATE };

static bool settle_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, 1, 1, SETTLE_PARAMS, SETTLE_STATE) &&
           (call->params[SETTLE_OVERDUE_TICKS] >= 0) &&
           (call->params[SETTLE_OVERDUE_TICKS] <= call->params[SETTLE_TICKS]);
}

static void settle_run(const fw_call_t *call)
{
    int32_t *state = call->state;
    const int32_t ticks = call->params[SETTLE_TICKS];
    call->y[0] = call->x[0];
    if (fw_is_mark(call->least)) {
        const bool overdue = call->least == FW_MARK_OVERDUE;
        const int32_t kept = overdue ? (ticks - call->params[SETTLE_OVERDUE_TICKS]) : 0;
        if (kept <= state[SETTLE_SERVED]) {
            state[SETTLE_SERVED] = kept;
            state[SETTLE_MARK] = call->least;
        }
    } else if (state[SETTLE_SERVED] < ticks) {
        state[SETTLE_SERVED]++;
        call->y[0] = (state[SETTLE_MARK] == 0) ? FW_MARK_STALE : state[SETTLE_MARK];
    } else {
        /* Settled: the input passes. */
    }
}

const fw_kind_t fw_kind_settle = {settle_is_sound, settle_run, true, true};
