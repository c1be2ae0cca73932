/* Short division; and base-2 exponential and logarithm, by Chebyshev fits on [0, 1]. */
#include "fw_fixed.h"

/* MISRA 10.1: signed values are shifted only while they are not negative, by 30 bits at most. */

int64_t fw_mean(int64_t sum, uint16_t count)
{
    /* For a negative n, floor(n / count) is ~(~n / count). */
    const int64_t raised = sum + ((int64_t)count / 2);
    const uint64_t flip = (raised < 0) ? UINT64_MAX : 0U;
    const uint64_t size = (uint64_t)raised ^ flip;
    const uint32_t high = (uint32_t)(size >> 32);
    const uint32_t middle = ((high % count) << 16) | ((uint32_t)size >> 16);
    const uint32_t low = ((middle % count) << 16) | ((uint32_t)size & 0xFFFFU);
    const uint32_t top = high / count;
    const uint32_t bottom = ((middle / count) << 16) | (low / count);
    const uint64_t quotient = ((uint64_t)top << 32) | bottom;
    return (raised < 0) ? (-(int64_t)quotient - 1) : (int64_t)quotient;
}

/* Coefficients, argument and result are in Q30, highest power first. */
static int64_t polynomial(const int32_t *coefficients, uint32_t count, int64_t x)
{
    int64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        sum = fw_round_shift(sum * x, 30) + coefficients[i];
    }
    return sum;
}

int32_t fw_exp2_negative(int64_t x)
{
    static const int32_t fit[] = {117454,    -1369791,   10286511,  -59583047,
                                  257938938, -744260975, 1073741824};
    const int64_t whole = x >> 20;
    if (whole > 31) {
        return 0;
    }
    const int64_t fraction = (x - (whole << 20)) << 10;
    return (int32_t)fw_round_shift(polynomial(fit, sizeof fit / sizeof fit[0], fraction),
                                   (int32_t)whole);
}

int32_t fw_log2(uint32_t x)
{
    static const int32_t fit[] = {5813265,    -35689057, 103035415,  -194051011, 286099672,
                                  -381627504, 515563271, -774482549, 1549080319, 8};
    uint32_t mantissa = x;
    int32_t whole = 31;
    for (int32_t step = 16; step > 0; step /= 2) {
        if ((mantissa >> (32 - step)) == 0U) {
            mantissa <<= step;
            whole -= step;
        }
    }
    const int64_t fraction = (int64_t)((mantissa & 0x7FFFFFFFU) >> 1);
    const int64_t part = polynomial(fit, sizeof fit / sizeof fit[0], fraction);
    return (whole * FW_Q20) + (int32_t)fw_round_shift(part, 10);
}
