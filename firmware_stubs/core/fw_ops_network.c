/* A whole dense network in 16 bits, with 32-bit sums. Its hidden units never become signals. */
#include "fw_ops.h"

/* MISRA 10.1: a position on the curve is made positive before it is shifted or masked. */

/* Parameters: a shift for each input, which narrows it to 16 bits; then the layers, of which the
 * last alone is linear. A unit's sum becomes round(sum * multiplier / 2^shift) + bias. A rectifier
 * holds that within 0 to 32,767, and tanh takes it in Q20 and gives +/-32,767.
 * Weights: each unit's in turn. State: a word for each input and hidden unit. */
enum { LAYER_WIDTH, LAYER_ACTIVATION, LAYER_SHIFT, LAYER_UNITS };
enum { UNIT_MULTIPLIER, UNIT_BIAS, UNIT_STRIDE };
enum { LINEAR, RECTIFIER, TANH };
enum { CHUNK = 32, SMALL_CHUNK = 8, MAX_WEIGHT_TOTAL = INT32_MAX / INT16_MAX };
enum { STEP_BITS = 15, STEP = 32768, STEPS = 320 };

/* One layer at work: `count` inputs in `x`, and `width` units in `y`. */
typedef struct {
    const int32_t *params;
    const int16_t *weights;
    const int32_t *x;
    int32_t *y;
    size_t count;
    size_t width;
} layer_t;

static bool sums_fit(const int16_t *weights, uint32_t count, uint32_t width)
{
    bool fit = true;
    for (uint32_t j = 0; fit && (j < width); j++) {
        int64_t total = 0;
        for (uint32_t i = 0; i < count; i++) {
            total += fw_abs(weights[(j * count) + i]);
        }
        fit = total <= MAX_WEIGHT_TOTAL;
    }
    return fit;
}

static bool layers_are_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    uint32_t params = op->inputs;
    uint32_t weights = 0;
    uint32_t words = 0;
    uint32_t count = op->inputs;
    while ((op->param_count - params) >= (uint32_t)LAYER_UNITS) {
        const int32_t *layer = &call->params[params];
        const uint32_t width = (uint32_t)layer[LAYER_WIDTH];
        params += (uint32_t)LAYER_UNITS;
        words += count;
        if ((words > op->state_words) || !fw_is_shift(layer[LAYER_SHIFT]) ||
            ((uint32_t)layer[LAYER_ACTIVATION] > (uint32_t)TANH) || (width == 0U) ||
            (width > ((op->param_count - params) / (uint32_t)UNIT_STRIDE)) ||
            (width > ((op->weight_count - weights) / count)) ||
            !sums_fit(&call->weights[weights], count, width)) {
            return false;
        }
        params += width * (uint32_t)UNIT_STRIDE;
        weights += width * count;
        count = width;
        if (layer[LAYER_ACTIVATION] == LINEAR) {
            return fw_has_shape(op, op->inputs, width, params, words) &&
                   (weights == op->weight_count);
        }
    }
    return false;
}

static bool network_is_sound(const fw_call_t *call)
{
    bool sound = call->op->param_count >= call->op->inputs;
    for (uint32_t i = 0; sound && (i < call->op->inputs); i++) {
        sound = fw_is_shift(call->params[i]);
    }
    return sound && layers_are_sound(call);
}

/* Within 1.2e-4, from points 1/32 apart between -5 and 5. */
static int32_t tanh_of(int64_t x)
{
    static const int16_t points[STEPS + 1] = {
        -32764, -32764, -32764, -32763, -32763, -32763, -32763, -32762, -32762, -32762, -32761,
        -32761, -32761, -32760, -32760, -32759, -32759, -32758, -32758, -32757, -32757, -32756,
        -32755, -32754, -32754, -32753, -32752, -32751, -32750, -32749, -32748, -32746, -32745,
        -32744, -32742, -32740, -32739, -32737, -32735, -32733, -32731, -32728, -32726, -32723,
        -32720, -32717, -32714, -32711, -32707, -32703, -32699, -32695, -32690, -32685, -32680,
        -32675, -32669, -32662, -32656, -32648, -32641, -32633, -32624, -32615, -32605, -32595,
        -32583, -32572, -32559, -32546, -32531, -32516, -32500, -32483, -32465, -32446, -32425,
        -32403, -32380, -32355, -32328, -32300, -32270, -32239, -32205, -32169, -32131, -32090,
        -32047, -32001, -31952, -31900, -31845, -31787, -31725, -31658, -31588, -31514, -31435,
        -31350, -31261, -31166, -31066, -30959, -30846, -30726, -30599, -30464, -30321, -30169,
        -30009, -29839, -29659, -29469, -29267, -29054, -28829, -28592, -28340, -28075, -27796,
        -27501, -27190, -26863, -26518, -26156, -25775, -25375, -24955, -24515, -24053, -23570,
        -23065, -22537, -21986, -21411, -20812, -20189, -19541, -18869, -18173, -17451, -16706,
        -15936, -15142, -14325, -13486, -12625, -11742, -10840, -9919, -8980, -8025, -7056, -6073,
        -5079, -4075, -3063, -2045, -1024, 0, 1024, 2045, 3063, 4075, 5079, 6073, 7056, 8025, 8980,
        9919, 10840, 11742, 12625, 13486, 14325, 15142, 15936, 16706, 17451, 18173, 18869, 19541,
        20189, 20812, 21411, 21986, 22537, 23065, 23570, 24053, 24515, 24955, 25375, 25775, 26156,
        26518, 26863, 27190, 27501, 27796, 28075, 28340, 28592, 28829, 29054, 29267, 29469, 29659,
        29839, 30009, 30169, 30321, 30464, 30599, 30726, 30846, 30959, 31066, 31166, 31261, 31350,
        31435, 31514, 31588, 31658, 31725, 31787, 31845, 31900, 31952, 32001, 32047, 32090, 32131,
        32169, 32205, 32239, 32270, 32300, 32328, 32355, 32380, 32403, 32425, 32446, 32465, 32483,
        32500, 32516, 32531, 32546, 32559, 32572, 32583, 32595, 32605, 32615, 32624, 32633, 32641,
        32648, 32656, 32662, 32669, 32675, 32680, 32685, 32690, 32695, 32699, 32703, 32707, 32711,
        32714, 32717, 32720, 32723, 32726, 32728, 32731, 32733, 32735, 32737, 32739, 32740, 32742,
        32744, 32745, 32746, 32748, 32749, 32750, 32751, 32752, 32753, 32754, 32754, 32755, 32756,
        32757, 32757, 32758, 32758, 32759, 32759, 32760, 32760, 32761, 32761, 32761, 32762, 32762,
        32762, 32763, 32763, 32763, 32763, 32764, 32764, 32764};
    const int64_t along = x + ((STEPS / 2) * STEP);
    if ((along < 0) || (along >= (STEPS * STEP))) {
        return points[(along < 0) ? 0 : STEPS];
    }
    const int16_t *ends = &points[along >> STEP_BITS];
    const int32_t climb = ((int32_t)ends[1] - ends[0]) * (int32_t)(along & (STEP - 1));
    return ends[0] + ((climb + (STEP / 2)) >> STEP_BITS);
}

/* Start each unit's sum with the first `length` inputs. */
static inline void sum_few(const layer_t *layer, size_t length)
{
    for (size_t j = 0; j < layer->width; j++) {
        int32_t sum = 0;
        for (size_t i = 0; i < length; i++) {
            sum += layer->weights[(j * layer->count) + i] * layer->x[i];
        }
        layer->y[j] = sum;
    }
}

/* Carry each unit's sum on from input `at`, in 16 bits. */
static inline void sum_chunk(const layer_t *layer, size_t at, size_t length)
{
    int16_t narrow[CHUNK];
    for (size_t i = 0; i < length; i++) {
        narrow[i] = (int16_t)layer->x[at + i];
    }
    for (size_t j = 0; j < layer->width; j++) {
        const int16_t *weights = &layer->weights[(j * layer->count) + at];
        int32_t sum = (at == 0U) ? 0 : layer->y[j];
        for (size_t i = 0; i < length; i++) {
            sum += (int32_t)weights[i] * narrow[i];
        }
        layer->y[j] = sum;
    }
}

/* A loop of fixed length compiles to a few vector instructions, and a short one to no loop. */
static void sum_inputs(const layer_t *layer)
{
    size_t at = layer->count % SMALL_CHUNK;
    if (at > 0U) {
        sum_few(layer, at);
    }
    for (; (at + CHUNK) <= layer->count; at += CHUNK) {
        sum_chunk(layer, at, CHUNK);
    }
    for (; at < layer->count; at += SMALL_CHUNK) {
        sum_chunk(layer, at, SMALL_CHUNK);
    }
}

static void activate(const layer_t *layer)
{
    const int32_t activation = layer->params[LAYER_ACTIVATION];
    const int32_t shift = layer->params[LAYER_SHIFT];
    for (size_t j = 0; j < layer->width; j++) {
        const int32_t *unit = &layer->params[LAYER_UNITS + (j * UNIT_STRIDE)];
        const int64_t scaled = (int64_t)layer->y[j] * unit[UNIT_MULTIPLIER];
        const int64_t value = fw_round_shift(scaled, shift) + unit[UNIT_BIAS];
        if (activation == TANH) {
            layer->y[j] = tanh_of(value);
        } else if (activation == RECTIFIER) {
            layer->y[j] = (int32_t)fw_clamp(value, 0, INT16_MAX);
        } else {
            layer->y[j] = fw_saturate(value);
        }
    }
}

static void network_run(const fw_call_t *call)
{
    size_t count = call->op->inputs;
    int32_t *x = call->state;
    for (size_t i = 0; i < count; i++) {
        const int64_t shifted = fw_round_shift(call->x[i], call->params[i]);
        x[i] = (int32_t)fw_clamp(shifted, -INT16_MAX, INT16_MAX);
    }
    const int32_t *params = &call->params[count];
    const int16_t *weights = call->weights;
    while (x != call->y) {
        int32_t *y = (params[LAYER_ACTIVATION] == LINEAR) ? call->y : &x[count];
        const layer_t layer = {params, weights, x, y, count, (size_t)params[LAYER_WIDTH]};
        sum_inputs(&layer);
        activate(&layer);
        params = &params[LAYER_UNITS + (layer.width * UNIT_STRIDE)];
        weights = &weights[layer.width * count];
        x = y;
        count = layer.width;
    }
}

const fw_kind_t fw_kind_network = {network_is_sound, network_run, false, false};
