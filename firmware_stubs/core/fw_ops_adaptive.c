/* A Kalman filter on a signal's autoregressive coefficients, and their largest pole. */
#include "fw_norm.h"
#include "fw_ops.h"

/* MISRA 10.1: the signed values shifted are sizes, squares and powers of a radius, which are
 * never negative. */

enum { COEFFICIENT_BITS = 24, MAX_KALMAN_ORDER = 16, MAX_POLE_ORDER = 8 };

/* Inputs: the signal now and at each of `order` lags. Outputs: its next value as predicted, then
 * the coefficients in Q24.
 *
 * The covariance is kept as a square root in Q30 (Potter's form), so no rounding can make it
 * indefinite. It fades by KALMAN_GROWTH a step, but never past where it started, so silence can't
 * wind it up. In a burst the noise is taken to grow with the signal, so it can't collapse. */
enum { KALMAN_NOISE, KALMAN_GROWTH, KALMAN_PARAMS };
enum { KALMAN_STARTED, KALMAN_COEFFICIENTS };
enum { BURST_BITS = 4, WORKING_BITS = 24, MOST_SURPRISE = 32 };

static bool kalman_is_sound(const fw_call_t *call)
{
    const uint32_t order = call->op->inputs - 1U;
    const uint32_t words = (uint32_t)KALMAN_COEFFICIENTS + order + (order * order);
    return (order >= 1U) && (order <= (uint32_t)MAX_KALMAN_ORDER) &&
           fw_has_shape(call->op, order + 1U, order + 1U, KALMAN_PARAMS, words) &&
           (call->params[KALMAN_NOISE] >= 1) && (call->params[KALMAN_GROWTH] >= 0) &&
           (call->params[KALMAN_GROWTH] <= FW_Q30);
}

/* The sum of a[i * stride] * b[i] / 2^shift. Each product first loses four bits, to make room. */
static int64_t dot(const int32_t *a, uint32_t stride, const int32_t *b, uint32_t count,
                   int32_t shift)
{
    int64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        sum += fw_floor_shift((int64_t)a[i * stride] * b[i], 4);
    }
    return fw_round_shift(sum, shift - 4);
}

/* Scales the inputs and the noise alike, until the largest has WORKING_BITS. Gives the noise. */
static int32_t rescale(const fw_call_t *call, int32_t *x)
{
    int64_t past = call->params[KALMAN_NOISE];
    for (uint32_t i = 1; i < call->op->inputs; i++) {
        past = fw_clamp(fw_abs(call->x[i]), past, INT32_MAX);
    }
    const int64_t gain = ((int64_t)1 << (WORKING_BITS + 7)) / past;
    for (uint32_t i = 0; i < call->op->inputs; i++) {
        x[i] = fw_saturate(fw_round_shift(call->x[i] * gain, 7));
    }
    const int64_t noise = fw_clamp(past >> BURST_BITS, call->params[KALMAN_NOISE], INT32_MAX);
    return (int32_t)fw_round_shift(noise * gain, 7);
}

static void kalman_update(const fw_call_t *call, int32_t *coefficients, int32_t *root)
{
    const uint32_t order = call->op->inputs - 1U;
    int32_t x[MAX_KALMAN_ORDER + 1] = {0};
    int32_t along[MAX_KALMAN_ORDER] = {0};
    const int64_t noise = rescale(call, x);
    for (uint32_t j = 0; j < order; j++) {
        along[j] = (int32_t)dot(&root[j], order, &x[1], order, 30);
    }
    const int64_t power = fw_clamp(fw_sum_of_squares(along, order), 0, (int64_t)1 << 60);
    const int64_t spread = fw_square_root(power + (noise * noise));
    for (uint32_t j = 0; j < order; j++) {
        along[j] = fw_saturate(((int64_t)along[j] * FW_Q30) / spread);
    }
    const int64_t error = x[0] - dot(coefficients, 1, &x[1], order, COEFFICIENT_BITS);
    const int64_t most = MOST_SURPRISE * spread;
    const int64_t surprise = (fw_clamp(error, -most, most) * (1 << COEFFICIENT_BITS)) / spread;
    const int64_t shrink = (spread * FW_Q30) / (spread + noise);
    for (uint32_t i = 0; i < order; i++) {
        int32_t *row = &root[i * order];
        const int64_t gain = fw_saturate(dot(row, 1, along, order, 30));
        const int64_t cut = fw_round_shift(gain * shrink, 30);
        coefficients[i] = fw_saturate(coefficients[i] + fw_round_shift(gain * surprise, 30));
        for (uint32_t j = 0; j < order; j++) {
            row[j] = fw_saturate(row[j] - fw_round_shift(cut * along[j], 30));
        }
    }
}

/* Column by column, so that directions which the signal does excite go on adapting. */
static void kalman_fade(int32_t *root, uint32_t order, int32_t growth)
{
    for (uint32_t j = 0; j < order; j++) {
        int64_t power = 0;
        for (uint32_t i = 0; i < order; i++) {
            power += ((int64_t)root[(i * order) + j] * root[(i * order) + j]) >> 30;
        }
        for (uint32_t i = 0; (power < FW_Q30) && (i < order); i++) {
            int32_t *cell = &root[(i * order) + j];
            *cell = fw_saturate(*cell + fw_round_shift((int64_t)*cell * growth, 30));
        }
    }
}

static void kalman_run(const fw_call_t *call)
{
    const uint32_t order = call->op->inputs - 1U;
    int32_t *coefficients = &call->state[KALMAN_COEFFICIENTS];
    int32_t *root = &coefficients[order];
    for (uint32_t i = 0; (call->state[KALMAN_STARTED] == 0) && (i < order); i++) {
        root[(i * order) + i] = FW_Q30;
    }
    call->state[KALMAN_STARTED] = 1;
    kalman_update(call, coefficients, root);
    kalman_fade(root, order, call->params[KALMAN_GROWTH]);
    call->y[0] = fw_saturate(dot(coefficients, 1, call->x, order, COEFFICIENT_BITS));
    for (uint32_t i = 0; i < order; i++) {
        call->y[1U + i] = coefficients[i];
    }
}

const fw_kind_t fw_kind_kalman = {kalman_is_sound, kalman_run, false, false};

/* Inputs: coefficients a1, a2... in Q24. Output: the largest size of a root of
 * z^n - a1 z^(n-1) - ... in Q20, up to 2, found by halving an interval. */
enum { RADIUS_STEPS = 17 };

static bool pole_is_sound(const fw_call_t *call)
{
    return (call->op->inputs <= (uint32_t)MAX_POLE_ORDER) &&
           fw_has_shape(call->op, call->op->inputs, 1, 0, 0);
}

/* Scales the terms alike until each has at most 30 bits. */
static void narrow(const int64_t *wide, int32_t *terms, uint32_t count)
{
    int64_t largest = 0;
    for (uint32_t i = 0; i < count; i++) {
        largest = fw_clamp(fw_abs(wide[i]), largest, INT64_MAX);
    }
    const uint32_t excess = (uint32_t)(largest >> 30);
    int32_t shift = 0;
    for (int32_t step = 16; step > 0; step /= 2) {
        shift += ((excess >> (shift + step - 1)) != 0U) ? step : 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        terms[i] = (int32_t)fw_round_shift(wide[i], shift);
    }
}

/* The Schur-Cohn test, without its divisions. `half` is half the radius, in Q30. */
static bool roots_lie_within(const int32_t *coefficients, uint32_t order, int64_t half)
{
    int64_t wide[MAX_POLE_ORDER + 1];
    int32_t terms[MAX_POLE_ORDER + 1];
    int64_t power = FW_Q30;
    for (uint32_t i = order; i > 0U; i--) {
        wide[i] = -fw_round_shift(coefficients[i - 1U] * power, (int32_t)i);
        power = fw_round_shift(power * half, 30);
    }
    wide[0] = power << COEFFICIENT_BITS;
    bool within = true;
    for (uint32_t last = order; within && (last > 0U); last--) {
        narrow(wide, terms, last + 1U);
        within = fw_abs(terms[last]) < terms[0];
        for (uint32_t i = 0; i < last; i++) {
            wide[i] = ((int64_t)terms[0] * terms[i]) - ((int64_t)terms[last] * terms[last - i]);
        }
    }
    return within;
}

static void pole_run(const fw_call_t *call)
{
    int32_t half = 0;
    for (int32_t step = 1; step <= RADIUS_STEPS; step++) {
        const int32_t trial = half + (FW_Q30 >> step);
        half = roots_lie_within(call->x, call->op->inputs, trial) ? half : trial;
    }
    call->y[0] = half >> 9;
}

const fw_kind_t fw_kind_pole = {pole_is_sound, pole_run, false, false};
