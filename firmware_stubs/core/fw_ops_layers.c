/* The layers of linear models and neural networks: affine, dense and look-up curve. */
#include "fw_ops.h"

/* MISRA 10.1: a curve's positions are clamped at zero before they are shifted, by 30 bits at
 * most. */

bool fw_row_is_sound(const int32_t *row, uint32_t count)
{
    int64_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        total += fw_abs(row[FW_ROW_WEIGHTS + i]);
    }
    return fw_is_shift(row[FW_ROW_SHIFT]) && (total <= INT32_MAX);
}

static bool affine_is_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    const uint32_t stride = (uint32_t)FW_ROW_WEIGHTS + op->inputs;
    bool sound = fw_has_shape(op, op->inputs, op->outputs, (uint64_t)stride * op->outputs, 0);
    for (uint32_t j = 0; sound && (j < op->outputs); j++) {
        sound = fw_row_is_sound(&call->params[j * stride], op->inputs);
    }
    return sound;
}

static void affine_run(const fw_call_t *call)
{
    const uint32_t inputs = call->op->inputs;
    const uint32_t stride = (uint32_t)FW_ROW_WEIGHTS + inputs;
    for (uint32_t j = 0; j < call->op->outputs; j++) {
        call->y[j] = fw_row(&call->params[j * stride], call->x, inputs);
    }
}

const fw_kind_t fw_kind_affine = {affine_is_sound, affine_run, false, false};

/* Parameters: a shift for each input, which narrows it to 16 bits; then for each output a
 * multiplier, a shift and a bias, which take its sum to the output's scale. */
enum { DENSE_MULTIPLIER, DENSE_SHIFT, DENSE_BIAS, DENSE_STRIDE };
enum { DENSE_CHUNK = 32, DENSE_MAX_WEIGHT_TOTAL = INT32_MAX / INT16_MAX };

static bool dense_is_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    const uint32_t params = op->inputs + ((uint32_t)DENSE_STRIDE * op->outputs);
    bool sound = fw_has_shape(op, op->inputs, op->outputs, params, 0) &&
                 (op->weight_count == ((uint32_t)op->inputs * op->outputs));
    for (uint32_t i = 0; sound && (i < op->inputs); i++) {
        sound = fw_is_shift(call->params[i]);
    }
    for (uint32_t j = 0; sound && (j < op->outputs); j++) {
        int64_t total = 0;
        for (uint32_t i = 0; i < op->inputs; i++) {
            total += fw_abs(call->weights[(j * op->inputs) + i]);
        }
        sound = (total <= DENSE_MAX_WEIGHT_TOTAL) &&
                fw_is_shift(call->params[op->inputs + (j * DENSE_STRIDE) + DENSE_SHIFT]);
    }
    return sound;
}

static void dense_accumulate(const fw_call_t *call, uint32_t first, uint32_t count)
{
    const uint32_t inputs = call->op->inputs;
    int16_t narrow[DENSE_CHUNK];
    for (uint32_t i = 0; i < count; i++) {
        const int64_t shifted = fw_round_shift(call->x[first + i], call->params[first + i]);
        narrow[i] = (int16_t)fw_clamp(shifted, -INT16_MAX, INT16_MAX);
    }
    for (uint32_t j = 0; j < call->op->outputs; j++) {
        const int16_t *weights = &call->weights[(j * inputs) + first];
        int32_t sum = (first == 0U) ? 0 : call->y[j];
        for (uint32_t i = 0; i < count; i++) {
            sum += (int32_t)weights[i] * narrow[i];
        }
        call->y[j] = sum;
    }
}

static void dense_run(const fw_call_t *call)
{
    const uint32_t inputs = call->op->inputs;
    for (uint32_t first = 0; first < inputs; first += DENSE_CHUNK) {
        const uint32_t left = inputs - first;
        dense_accumulate(call, first, (left < (uint32_t)DENSE_CHUNK) ? left : DENSE_CHUNK);
    }
    for (uint32_t j = 0; j < call->op->outputs; j++) {
        const int32_t *row = &call->params[inputs + (j * DENSE_STRIDE)];
        const int64_t scaled = (int64_t)call->y[j] * row[DENSE_MULTIPLIER];
        call->y[j] = fw_saturate(fw_round_shift(scaled, row[DENSE_SHIFT]) + row[DENSE_BIAS]);
    }
}

const fw_kind_t fw_kind_dense = {dense_is_sound, dense_run, false, false};

/* Points lie 2^CURVE_STEP_BITS apart from CURVE_FIRST_X on. The curve is flat past both ends. */
enum { CURVE_FIRST_X, CURVE_STEP_BITS, CURVE_POINTS };

static bool curve_is_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    return fw_has_shape(op, op->inputs, op->inputs, op->param_count, 0) &&
           (op->param_count >= ((uint32_t)CURVE_POINTS + 2U)) &&
           (call->params[CURVE_STEP_BITS] >= 0) && (call->params[CURVE_STEP_BITS] <= 30);
}

static void curve_run(const fw_call_t *call)
{
    const int32_t bits = call->params[CURVE_STEP_BITS];
    const int32_t *points = &call->params[CURVE_POINTS];
    const int64_t segments = (int64_t)call->op->param_count - CURVE_POINTS - 1;
    for (uint32_t i = 0; i < call->op->inputs; i++) {
        const int64_t along =
            fw_clamp((int64_t)call->x[i] - call->params[CURVE_FIRST_X], 0, segments << bits);
        const int64_t segment = fw_clamp(along >> bits, 0, segments - 1);
        const int64_t rise = (int64_t)points[segment + 1] - points[segment];
        const int64_t part = fw_round_shift(rise * (along - (segment << bits)), bits);
        call->y[i] = fw_saturate(points[segment] + part);
    }
}

const fw_kind_t fw_kind_curve = {curve_is_sound, curve_run, false, false};
