/* The product or the quotient of two signals, for channels that a spec derives. */
#include "fw_ops.h"

/* x0 * x1 / 2^shift; or x0 * 2^shift / x1, towards zero, which is stale while x1 is zero. */
enum { PRODUCT_DIVIDES, PRODUCT_SHIFT, PRODUCT_PARAMS };

static bool product_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, 2, 1, PRODUCT_PARAMS, 0) && (call->params[PRODUCT_SHIFT] >= 0) &&
           (call->params[PRODUCT_SHIFT] <= 31);
}

static void product_run(const fw_call_t *call)
{
    const int32_t shift = call->params[PRODUCT_SHIFT];
    const int64_t left = call->x[0];
    if (call->params[PRODUCT_DIVIDES] == 0) {
        call->y[0] = fw_saturate(fw_round_shift(left * call->x[1], shift));
    } else if (call->x[1] != 0) {
        const uint64_t power = (uint64_t)1 << (uint32_t)shift;
        const int64_t unit = (int64_t)power;
        call->y[0] = fw_saturate((left * unit) / call->x[1]);
    } else {
        call->y[0] = FW_MARK_STALE;
    }
}

const fw_kind_t fw_kind_product = {product_is_sound, product_run, false, false};
