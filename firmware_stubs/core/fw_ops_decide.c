/* From values to verdicts: range guard, CUSUM, and compare with debounce. */
#include "fw_ops.h"

/* The first input passes while each of the others lies within its low and high parameter. */
static bool guard_is_sound(const fw_call_t *call)
{
    const uint32_t inputs = call->op->inputs;
    return fw_has_shape(call->op, inputs, 1, 2U * (inputs - 1U), 0);
}

static void guard_run(const fw_call_t *call)
{
    bool inside = true;
    for (uint32_t i = 1; i < call->op->inputs; i++) {
        const int32_t *range = &call->params[2U * (i - 1U)];
        inside = inside && (call->x[i] >= range[0]) && (call->x[i] <= range[1]);
    }
    call->y[0] = inside ? call->x[0] : FW_MARK_OUTSIDE;
}

const fw_kind_t fw_kind_guard = {guard_is_sound, guard_run, false, false};

/* The output is the larger sum, negative if that is the falling one. The ceiling, and losing an
 * eighth whenever the input is on the other side of zero, bound how long a sum takes to drain
 * after a fault. The shift buys headroom for long sums. */
enum { CUSUM_SLACK, CUSUM_CEILING, CUSUM_SHIFT, CUSUM_PARAMS };
enum { CUSUM_RISING, CUSUM_FALLING, CUSUM_STATE };

static bool cusum_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, 1, 1, CUSUM_PARAMS, CUSUM_STATE) &&
           (call->params[CUSUM_CEILING] >= 0) && (call->params[CUSUM_CEILING] <= FW_MAX) &&
           fw_is_shift(call->params[CUSUM_SHIFT]);
}

static int32_t accumulate(const int32_t *params, int32_t sum, int64_t x)
{
    const int32_t kept = (x < 0) ? (sum - (sum / 8)) : sum;
    return (int32_t)fw_clamp(kept + x - params[CUSUM_SLACK], 0, params[CUSUM_CEILING]);
}

static void cusum_run(const fw_call_t *call)
{
    const int64_t x = fw_round_shift(call->x[0], call->params[CUSUM_SHIFT]);
    const int32_t rising = accumulate(call->params, call->state[CUSUM_RISING], x);
    const int32_t falling = accumulate(call->params, call->state[CUSUM_FALLING], -x);
    call->state[CUSUM_RISING] = rising;
    call->state[CUSUM_FALLING] = falling;
    call->y[0] = (rising >= falling) ? rising : -falling;
}

const fw_kind_t fw_kind_cusum = {cusum_is_sound, cusum_run, false, false};

/* Parameters: the ticks to raise, to clear (zero latches), and to wait for overdue inputs before
 * reading stale; how many of the leading inputs are fast; then for each input a band that it must
 * leave to raise a fault, and a band that it must be back in to clear one.
 * Outputs: the state; the cause, +/-(1 + the input that raised the fault), or zero; and calm,
 * which is zero while a fault from a fast input stands. Slow inputs may be paused by calm, so
 * they hold up the clearing only of a fault that they raised. */
enum { CHECK_RAISE_TICKS, CHECK_CLEAR_TICKS, CHECK_WAIT_TICKS, CHECK_FAST_INPUTS, CHECK_BANDS };
enum { BAND_RAISE = 0, BAND_CLEAR = 2, BAND_STRIDE = 4 };
enum { CHECK_COUNT, CHECK_CAUSE, CHECK_WAITED, CHECK_STATE };
enum { OUT_STATE, OUT_CAUSE, OUT_CALM, CHECK_OUTPUTS };

static bool check_is_sound(const fw_call_t *call)
{
    const uint32_t inputs = call->op->inputs;
    const uint32_t params = (uint32_t)CHECK_BANDS + ((uint32_t)BAND_STRIDE * inputs);
    return fw_has_shape(call->op, inputs, CHECK_OUTPUTS, params, CHECK_STATE) &&
           (call->params[CHECK_RAISE_TICKS] >= 1) && (call->params[CHECK_CLEAR_TICKS] >= 0);
}

static bool is_fast(const fw_call_t *call, int32_t cause)
{
    return (cause != 0) && (fw_abs(cause) <= call->params[CHECK_FAST_INPUTS]);
}

static int32_t first_breach(const fw_call_t *call, int32_t cause)
{
    const bool failed = cause != 0;
    const int32_t first = CHECK_BANDS + (failed ? BAND_CLEAR : BAND_RAISE);
    for (int32_t i = 1; i <= (int32_t)call->op->inputs; i++) {
        const int32_t *band = &call->params[first + ((i - 1) * BAND_STRIDE)];
        const int32_t x = call->x[i - 1];
        if (((x < band[0]) || (x > band[1])) &&
            (!failed || is_fast(call, i) || (fw_abs(cause) == i))) {
            return (x < band[0]) ? -i : i;
        }
    }
    return 0;
}

static void debounce(const fw_call_t *call)
{
    int32_t *state = call->state;
    const bool failed = state[CHECK_CAUSE] != 0;
    if (failed && (call->params[CHECK_CLEAR_TICKS] == 0)) {
        return;
    }
    const int32_t breach = first_breach(call, state[CHECK_CAUSE]);
    const bool disagrees = failed == (breach == 0);
    state[CHECK_COUNT] = disagrees ? (state[CHECK_COUNT] + 1) : 0;
    if (state[CHECK_COUNT] >= call->params[failed ? CHECK_CLEAR_TICKS : CHECK_RAISE_TICKS]) {
        state[CHECK_CAUSE] = breach;
        state[CHECK_COUNT] = 0;
    }
}

static fw_state_t verdict(const fw_call_t *call)
{
    if (call->state[CHECK_CAUSE] != 0) {
        return FW_STATE_FAULT;
    }
    if (call->least == FW_MARK_OVERDUE) {
        const bool waiting = (call->state[CHECK_WAITED] <= call->params[CHECK_WAIT_TICKS]) &&
                             !fw_is_mark(call->y[OUT_STATE]);
        return waiting ? (fw_state_t)call->y[OUT_STATE] : FW_STATE_STALE;
    }
    if (fw_is_mark(call->least)) {
        return (call->least == FW_MARK_OUTSIDE) ? FW_STATE_OUTSIDE : FW_STATE_STALE;
    }
    /* A check that wakes up already failing has not been seen healthy. */
    const bool vouched = (call->state[CHECK_COUNT] == 0) || (call->y[OUT_STATE] == (int32_t)FW_STATE_OK);
    return vouched ? FW_STATE_OK : FW_STATE_STALE;
}

static void check_run(const fw_call_t *call)
{
    if (fw_is_mark(call->least)) {
        call->state[CHECK_WAITED] = fw_saturate((int64_t)call->state[CHECK_WAITED] + 1);
    } else {
        call->state[CHECK_WAITED] = 0;
        debounce(call);
    }
    call->y[OUT_STATE] = (int32_t)verdict(call);
    call->y[OUT_CAUSE] = call->state[CHECK_CAUSE];
    call->y[OUT_CALM] = is_fast(call, call->state[CHECK_CAUSE]) ? 0 : 1;
}

const fw_kind_t fw_kind_check = {check_is_sound, check_run, true, false};

void fw_clear_latches(fw_monitor_t *monitor)
{
    const fw_table_t *table = &monitor->table;
    uint32_t at = 0;
    for (uint32_t i = 0; i < table->header->ops.count; i++) {
        const fw_op_t *op = &table->ops[i];
        at += (op->period > 1U) ? 1U : 0U;
        if ((op->opcode == (uint16_t)FW_OP_CHECK) &&
            (table->params[op->params_at + CHECK_CLEAR_TICKS] == 0)) {
            monitor->state[at + CHECK_CAUSE] = 0;
        }
        at += op->state_words;
    }
}
