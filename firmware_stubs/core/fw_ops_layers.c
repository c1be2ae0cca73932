/* Layers in 32 bits, for linear models and precise networks: affine and look-up curve. */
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
