#include "fw_real.h"

/* MISRA 10.1: shift counts are signed constants, never negative; the values shifted are
 * unsigned.
 * MISRA 10.7: a shift's count is narrower than its value, and nothing is widened. */

enum { TOP_BIT = 62, SPARE_BITS = 10, ZERO_EXPONENT = -16384 };
enum { SINGLE_FRACTION = 23, SINGLE_BIAS = 127, SINGLE_INFINITY = 0x7F800000 };
enum { DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023 };

/* Any ones shifted out leave a one in the lowest bit, so that rounding still sees them. */
static uint64_t shift_sticky(uint64_t value, uint32_t shift)
{
    const uint64_t kept = (shift < 64U) ? (value >> shift) : 0U;
    const uint64_t restored = (shift < 64U) ? (kept << shift) : 0U;
    return kept | ((restored != value) ? 1U : 0U);
}

/* value / 2^shift to the nearest, with ties to even. The shift is at least 2. */
static uint64_t shift_even(uint64_t value, uint32_t shift)
{
    const uint64_t quarters = shift_sticky(value, shift - 2U);
    return (quarters + 1U + ((quarters >> 2) & 1U)) >> 2;
}

static void normalise(fw_real_t *x, uint64_t magnitude, int32_t exponent)
{
    uint64_t bits = magnitude;
    int32_t power = exponent;
    if ((bits >> (TOP_BIT + 1)) != 0U) {
        bits = shift_sticky(bits, 1);
        power++;
    }
    for (uint32_t step = 32; step > 0U; step /= 2U) {
        if ((bits >> (63U - step)) == 0U) {
            bits <<= step;
            power -= (int32_t)step;
        }
    }
    bits = shift_even(bits, SPARE_BITS) << SPARE_BITS;
    if ((bits >> (TOP_BIT + 1)) != 0U) {
        bits >>= 1;
        power++;
    }
    x->magnitude = bits;
    x->exponent = (int16_t)((bits == 0U) ? ZERO_EXPONENT : power);
}

void fw_real_from_integer(fw_real_t *x, uint64_t magnitude, bool negative)
{
    normalise(x, magnitude, 0);
    x->negative = negative;
    x->finite = true;
}

void fw_real_from_ieee(fw_real_t *x, uint64_t bits, uint32_t width)
{
    const int32_t fraction_bits = (width == 32U) ? SINGLE_FRACTION : DOUBLE_FRACTION;
    const int32_t bias = (width == 32U) ? SINGLE_BIAS : DOUBLE_BIAS;
    const uint32_t all_ones = (2U * (uint32_t)bias) + 1U;
    const uint32_t biased = (uint32_t)(bits >> fraction_bits) & all_ones;
    const uint64_t one = (uint64_t)1 << fraction_bits;
    normalise(x, (bits & (one - 1U)) | ((biased == 0U) ? 0U : one),
              ((biased == 0U) ? 1 : (int32_t)biased) - bias - fraction_bits);
    x->negative = (bits >> (width - 1U)) != 0U;
    x->finite = biased != all_ones;
}

void fw_real_multiply(fw_real_t *x, const fw_real_t *y)
{
    const uint64_t x_high = x->magnitude >> 32;
    const uint64_t x_low = x->magnitude & UINT32_MAX;
    const uint64_t y_high = y->magnitude >> 32;
    const uint64_t y_low = y->magnitude & UINT32_MAX;
    /* The high halves have 31 bits, so these sums can't carry out. */
    const uint64_t middle = (x_high * y_low) + (x_low * y_high) + ((x_low * y_low) >> 32);
    const bool inexact = ((middle | (x_low * y_low)) & UINT32_MAX) != 0U;
    normalise(x, ((x_high * y_high) + (middle >> 32)) | (inexact ? 1U : 0U),
              (int32_t)x->exponent + y->exponent + 64);
    x->negative = x->negative != y->negative;
    x->finite = x->finite && y->finite;
}

void fw_real_add(fw_real_t *x, const fw_real_t *y)
{
    const int32_t exponent = (x->exponent > y->exponent) ? x->exponent : y->exponent;
    const int32_t x_shift = exponent - x->exponent;
    const int32_t y_shift = exponent - y->exponent;
    const uint64_t a = shift_sticky(x->magnitude, (uint32_t)x_shift);
    const uint64_t b = shift_sticky(y->magnitude, (uint32_t)y_shift);
    const uint64_t difference = (a >= b) ? (a - b) : (b - a);
    normalise(x, (x->negative == y->negative) ? (a + b) : difference, exponent);
    x->negative = (a >= b) ? x->negative : y->negative;
    x->finite = x->finite && y->finite;
}

uint32_t fw_real_to_binary32(const fw_real_t *x)
{
    const int32_t biased = (int32_t)x->exponent + TOP_BIT + SINGLE_BIAS;
    const int32_t field = (biased > 1) ? (biased - 1) : 0;
    const int32_t shift = (TOP_BIT - SINGLE_FRACTION) + ((field + 1) - biased);
    /* The leading one, and any carry from rounding, add themselves to the exponent's field. */
    const uint64_t bits =
        ((uint64_t)field << SINGLE_FRACTION) + shift_even(x->magnitude, (uint32_t)shift);
    const bool fits = x->finite && (bits < (uint64_t)SINGLE_INFINITY);
    return (fits ? (uint32_t)bits : (uint32_t)SINGLE_INFINITY) | (x->negative ? 0x80000000U : 0U);
}
