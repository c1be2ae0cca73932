/* The mean or RMS over a window, which slides on by one block of ticks at a time. */
#include "fw_norm.h"
#include "fw_ops.h"

/* The input is first moved to the output's scale: (x + WINDOW_OFFSET) / 2^WINDOW_SHIFT. For an
 * RMS it is then clipped to 24 bits, so that no sum of squares can overflow.
 * The ring holds each block's own mean or RMS. A block that lacks over half its ticks is a mark. */
enum { WINDOW_IS_RMS, WINDOW_BLOCK_TICKS, WINDOW_OFFSET, WINDOW_SHIFT, WINDOW_PARAMS };
enum { SUM_HIGH, SUM_LOW, BLOCK_TICKS, BLOCK_VALUES, RING_HEAD, RING_FULL, RING };
enum { LONGEST_BLOCK = 65535, RMS_MAX = 8388607 };

static bool window_is_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    return fw_has_shape(op, 1, 1, WINDOW_PARAMS, op->state_words) &&
           (op->state_words > (uint16_t)RING) && (call->params[WINDOW_BLOCK_TICKS] >= 1) &&
           (call->params[WINDOW_BLOCK_TICKS] <= LONGEST_BLOCK) &&
           fw_is_shift(call->params[WINDOW_SHIFT]);
}

static int64_t nearest_root(int64_t square)
{
    const int64_t root = fw_square_root(square);
    return root + (((square - (root * root)) > root) ? 1 : 0);
}

static int64_t term(const fw_call_t *call, int64_t value)
{
    const int64_t clipped = fw_clamp(value, -RMS_MAX, RMS_MAX);
    return (call->params[WINDOW_IS_RMS] != 0) ? (clipped * clipped) : fw_saturate(value);
}

static int32_t average(const fw_call_t *call, int64_t sum, int32_t count)
{
    const int64_t mean = fw_mean(sum, (uint16_t)count);
    return fw_saturate((call->params[WINDOW_IS_RMS] != 0) ? nearest_root(mean) : mean);
}

static int32_t over_blocks(const fw_call_t *call, int32_t blocks)
{
    int64_t sum = 0;
    int32_t least = (call->state[RING_FULL] != 0) ? FW_MAX : FW_MARK_STALE;
    for (int32_t i = 0; i < blocks; i++) {
        const int32_t block = call->state[RING + i];
        sum += term(call, block);
        least = (block < least) ? block : least;
    }
    return fw_is_mark(least) ? least : average(call, sum, blocks);
}

static void close_block(const fw_call_t *call, int64_t sum)
{
    int32_t *state = call->state;
    const int32_t blocks = (int32_t)call->op->state_words - RING;
    const int32_t gap = fw_is_mark(call->least) ? call->least : FW_MARK_STALE;
    const bool enough = (2 * state[BLOCK_VALUES]) >= state[BLOCK_TICKS];
    state[RING + state[RING_HEAD]] = enough ? average(call, sum, state[BLOCK_VALUES]) : gap;
    state[RING_HEAD]++;
    if (state[RING_HEAD] == blocks) {
        state[RING_HEAD] = 0;
        state[RING_FULL] = 1;
    }
    state[BLOCK_TICKS] = 0;
    state[BLOCK_VALUES] = 0;
    call->y[0] = over_blocks(call, blocks);
}

static void window_run(const fw_call_t *call)
{
    const int64_t high_unit = (int64_t)INT32_MAX + 1;
    int32_t *state = call->state;
    int64_t sum = (state[SUM_HIGH] * high_unit) + state[SUM_LOW];
    if (!fw_is_mark(call->least)) {
        const int64_t moved = (int64_t)call->x[0] + call->params[WINDOW_OFFSET];
        sum += term(call, fw_round_shift(moved, call->params[WINDOW_SHIFT]));
        state[BLOCK_VALUES]++;
    }
    state[BLOCK_TICKS]++;
    if (state[BLOCK_TICKS] == call->params[WINDOW_BLOCK_TICKS]) {
        close_block(call, sum);
        sum = 0;
    }
    state[SUM_HIGH] = (int32_t)fw_floor_shift(sum, 31);
    state[SUM_LOW] = (int32_t)(sum - (state[SUM_HIGH] * high_unit));
}

const fw_kind_t fw_kind_window = {window_is_sound, window_run, true, false};
