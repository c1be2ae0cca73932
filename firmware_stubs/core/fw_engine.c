/* Samples in, and one pass over the table each tick. */
#include "fw_ops.h"

/* MISRA 10.1: shift counts are signed constants. The one signed value shifted is 1. */

enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127, EXPONENT_ALL_ONES = 255, HEADROOM_BITS = 37 };

static void fill(int32_t *words, uint32_t count, int32_t value)
{
    for (uint32_t i = 0; i < count; i++) {
        words[i] = value;
    }
}

void fw_reset(fw_monitor_t *monitor)
{
    fill(monitor->signals, monitor->table.signal_count, FW_MARK_STALE);
    fill(monitor->ages, monitor->table.header->channels.count, 0);
    fill(monitor->state, monitor->table.state_words, 0);
    monitor->next_tick = 0;
    monitor->saturated = 0;
    monitor->started = false;
}

static int32_t exponent_of(uint32_t binary32)
{
    return (int32_t)((binary32 >> FRACTION_BITS) & 0xFFU);
}

/* round(value * 2^exponent). Past 2^37 the result is only known to be at least that large. */
static int64_t scale(uint32_t binary32, int32_t exponent)
{
    const int32_t biased = exponent_of(binary32);
    const bool subnormal = biased == 0;
    const uint32_t fraction = binary32 & 0x7FFFFFU;
    const uint32_t digits = subnormal ? (2U * fraction) : (fraction | 0x800000U);
    const int32_t mantissa = ((binary32 >> 31) != 0U) ? -(int32_t)digits : (int32_t)digits;
    const int32_t shift = (HEADROOM_BITS + EXPONENT_BIAS + FRACTION_BITS) - biased - exponent;
    return fw_round_shift(mantissa * ((int64_t)1 << HEADROOM_BITS),
                          (int32_t)fw_clamp(shift, 0, FW_MAX_SHIFT));
}

static void put(fw_monitor_t *monitor, uint32_t channel, uint32_t binary32)
{
    int32_t counts = FW_MARK_STALE;
    if (exponent_of(binary32) != EXPONENT_ALL_ONES) {
        const fw_channel_t *format = &monitor->table.channels[channel];
        const int64_t wide = scale(binary32, format->exponent) - format->offset;
        counts = fw_saturate(wide);
        monitor->saturated += (counts != wide) ? 1U : 0U;
    }
    monitor->signals[channel] = counts;
    monitor->ages[channel] = 0;
}

fw_status_t fw_put(fw_monitor_t *monitor, uint32_t channel, uint32_t binary32)
{
    if (channel >= monitor->table.header->channels.count) {
        return FW_BAD_ARGUMENT;
    }
    put(monitor, channel, binary32);
    return FW_OK;
}

static void age_channel(fw_monitor_t *monitor, uint32_t i, int64_t age)
{
    const fw_channel_t *channel = &monitor->table.channels[i];
    if ((age > channel->due_age) && (monitor->signals[i] != FW_MARK_STALE)) {
        monitor->signals[i] = (age > channel->max_age) ? FW_MARK_STALE : FW_MARK_OVERDUE;
    }
    monitor->ages[i] = fw_saturate(age + 1);
}

static void age_channels(fw_monitor_t *monitor, uint32_t missed)
{
    const uint32_t count = monitor->table.header->channels.count;
    for (uint32_t i = 0; i < count; i++) {
        if (monitor->ages[i] == 0) {
            monitor->ages[i] = 1;
        } else {
            age_channel(monitor, i, monitor->ages[i] + (int64_t)missed);
        }
    }
}

/* Counts down, rather than dividing the tick, so that the period stays even across the wrap. */
static bool is_due(int32_t *wait, uint16_t period)
{
    const bool due = *wait == 0;
    *wait = (due ? (int32_t)period : *wait) - 1;
    return due;
}

/* Most operations have one input, and all have at least that. */
static int32_t gather(int32_t *operands, const int32_t *signals, const uint16_t *wires,
                      size_t count)
{
    int32_t least = signals[wires[0]];
    operands[0] = least;
    for (size_t i = 1; i < count; i++) {
        const int32_t value = signals[wires[i]];
        operands[i] = value;
        least = (value < least) ? value : least;
    }
    return least;
}

void fw_step(fw_monitor_t *monitor, uint32_t tick)
{
    const fw_table_t *table = &monitor->table;
    const uint32_t missed = monitor->started ? (tick - monitor->next_tick) : 0U;
    const fw_op_t *end = &table->ops[table->header->ops.count];
    const uint16_t *wires = table->wires;
    int32_t *outputs = &monitor->signals[table->header->channels.count];
    int32_t *state = monitor->state;

    age_channels(monitor, missed);
    for (const fw_op_t *op = table->ops; op != end; op++) {
        const fw_kind_t *kind = fw_kinds[op->opcode];
        bool runs = (op->enable == (uint16_t)FW_ALWAYS) || (monitor->signals[op->enable] != 0);
        if (op->period > 1U) {
            runs = is_due(state, op->period) && runs;
            state = &state[1];
        }
        if ((missed != 0U) && kind->needs_every_tick) {
            fill(state, op->state_words, 0);
        }
        if (runs) {
            const int32_t least = gather(monitor->operands, monitor->signals, wires, op->inputs);
            if (fw_is_mark(least) && !kind->sees_marks) {
                fill(outputs, op->outputs, least);
            } else {
                const fw_call_t call = {op,
                                        &table->params[op->params_at],
                                        &table->weights[op->weights_at],
                                        monitor->operands,
                                        outputs,
                                        state,
                                        least};
                kind->run(&call);
            }
        }
        wires = &wires[op->inputs];
        outputs = &outputs[op->outputs];
        state = &state[op->state_words];
    }
    monitor->next_tick = tick + 1U;
    monitor->started = true;
}

/* Each stage is one-to-one, so a change in any single word always changes the hash. */
static uint32_t mix(uint32_t hash, uint32_t word)
{
    const uint32_t product = (hash ^ word) * 0x9E3779B1U;
    return product ^ (product >> 15);
}

uint32_t fw_digest(const fw_monitor_t *monitor)
{
    uint32_t hash = 1;
    for (uint32_t i = 0; i < monitor->table.signal_count; i++) {
        hash = mix(hash, (uint32_t)monitor->signals[i]);
    }
    return hash;
}

static void step_on_row(fw_monitor_t *monitor, const uint32_t *samples, size_t row)
{
    const uint32_t count = monitor->table.header->channels.count;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t sample = samples[(row * count) + i];
        const bool is_nan = (sample & 0x7FFFFFFFU) > 0x7F800000U;
        if (!is_nan) {
            put(monitor, i, sample);
        }
    }
    fw_step(monitor, monitor->next_tick);
}

fw_status_t fw_run(fw_monitor_t *monitor, const uint32_t *samples, size_t ticks,
                   const fw_trace_t *trace)
{
    for (uint32_t i = 0; i < trace->tap_count; i++) {
        if (trace->taps[i] >= monitor->table.signal_count) {
            return FW_BAD_ARGUMENT;
        }
    }
    for (size_t tick = 0; tick < ticks; tick++) {
        step_on_row(monitor, samples, tick);
        for (uint32_t i = 0; i < trace->tap_count; i++) {
            trace->values[(tick * trace->tap_count) + i] = monitor->signals[trace->taps[i]];
        }
        if (trace->digests != NULL) {
            trace->digests[tick] = fw_digest(monitor);
        }
    }
    return FW_OK;
}

uint32_t fw_exercise(fw_monitor_t *monitor, const uint32_t *samples, uint32_t rows,
                     uint32_t ticks)
{
    uint32_t hash = 1;
    fw_reset(monitor);
    for (uint32_t tick = 0; (rows > 0U) && (tick < ticks); tick++) {
        step_on_row(monitor, samples, tick % rows);
        hash = mix(hash, fw_digest(monitor));
    }
    fw_reset(monitor);
    return hash;
}
