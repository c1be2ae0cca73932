/* Rounding and saturation, defined once for the whole core. */
#ifndef FW_FIXED_H
#define FW_FIXED_H

#include "fw_engine.h"

/* MISRA 10.1: signed values are shifted only while they are not negative, by counts that the
 * loader has checked. */

enum { FW_MAX_SHIFT = 62, FW_Q20 = 1048576, FW_Q30 = 1073741824 };

static inline bool fw_is_mark(int32_t signal) { return signal < -FW_MAX; }

static inline int64_t fw_clamp(int64_t value, int64_t low, int64_t high)
{
    const int64_t raised = (value < low) ? low : value;
    return (raised > high) ? high : raised;
}

static inline int32_t fw_saturate(int64_t value)
{
    if ((value >= -FW_MAX) && (value <= FW_MAX)) {
        return (int32_t)value;
    }
    return (value < 0) ? -FW_MAX : FW_MAX;
}

static inline int64_t fw_abs(int64_t value) { return (value < 0) ? -value : value; }

/* floor(value / 2^shift). C leaves the shift of a negative number to the compiler. */
static inline int64_t fw_floor_shift(int64_t value, int32_t shift)
{
    return (value < 0) ? ~(~value >> shift) : (value >> shift);
}

/* value / 2^shift to the nearest, with ties towards plus infinity. |value| <= 2^62. */
static inline int64_t fw_round_shift(int64_t value, int32_t shift)
{
    return fw_floor_shift(value + (((int64_t)1 << shift) >> 1), shift);
}

static inline bool fw_is_shift(int32_t shift) { return (shift >= 0) && (shift <= FW_MAX_SHIFT); }

/* sum / count, rounded as above, for |sum| <= 2^62 and count >= 1. On a 32-bit processor it takes
 * a fraction of the worst case of a 64-bit division. */
int64_t fw_mean(int64_t sum, uint16_t count);

/* 2^-x in Q30, for x >= 0 in Q20. Within 1e-8. */
int32_t fw_exp2_negative(int64_t x);

/* log2(x) in Q20, for a whole x >= 1. Within one count. */
int32_t fw_log2(uint32_t x);

#endif
