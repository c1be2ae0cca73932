/* The faultwing engine: a fixed interpreter over a table of integer operations.
 *
 * It uses no floating point, heap, recursion, mutable global, clock or I/O. The caller owns
 * the table and the memory, and both must outlive the monitor. Monitors share nothing, so
 * each may run on its own thread. Targets are little-endian with a 32-bit int.
 *
 *     fw_load(&monitor, table, sizeof table, memory, words);
 *     each tick: fw_put() for every new sample, fw_step(), then read monitor.signals.
 *
 * docs/formats.md gives the table's bytes and each operation's arithmetic. */
#ifndef FW_ENGINE_H
#define FW_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fw_table.h"

typedef enum {
    FW_OK = 0,
    FW_BAD_ARGUMENT, /* a NULL or misaligned pointer, or an index out of range */
    FW_BAD_MAGIC,    /* not a table */
    FW_BAD_VERSION,  /* a table of another format version */
    FW_BAD_LENGTH,   /* cut short, or followed by extra bytes */
    FW_BAD_CRC,      /* damaged */
    FW_BAD_TABLE,    /* intact, but a size, index or parameter is out of range */
    FW_UNSUPPORTED,  /* needs an operation that this build leaves out */
    FW_NO_MEMORY     /* the caller's memory is too small */
} fw_status_t;

/* A signal holds a value within +/-FW_MAX, or a mark that says why it has none. The marks sort
 * below every value, so the least of some signals is their worst mark.
 * Overdue: a sample is later than usual, though not yet stale. Comparing its old value with other
 * channels' new ones would raise a fault, so checks wait. */
enum {
    FW_MAX = 2147483645,
    FW_MARK_OVERDUE = -2147483646,
    FW_MARK_OUTSIDE = -2147483647,
    FW_MARK_STALE = -2147483647 - 1
};

/* The first output of a check. Zero is stale, so that blank memory never reads as healthy. */
typedef enum { FW_STATE_STALE = 0, FW_STATE_OK, FW_STATE_OUTSIDE, FW_STATE_FAULT } fw_state_t;

/* Read any field; write none. */
typedef struct {
    fw_table_t table;
    int32_t *signals;   /* table.signal_count of them; the first are the channels */
    int32_t *ages;      /* ticks since each channel's latest sample */
    int32_t *operands;  /* the inputs of the operation that is running */
    int32_t *state;     /* what operations keep between ticks */
    uint32_t next_tick; /* one past the latest step; wraps */
    uint32_t saturated; /* samples clipped to their channel's range; wraps */
    bool started;       /* stepped at least once since the last reset */
} fw_monitor_t;

/* Check a table whole and describe it; view->memory_words is what fw_load will need.
 * `bytes` must be 4-byte aligned. Time is linear in the table's work per tick plus its length.
 * On failure, `view` holds nothing usable. */
fw_status_t fw_inspect(fw_table_t *view, const void *bytes, size_t length);

/* Check a table as fw_inspect does and make a monitor of it, with every signal stale.
 * On failure the monitor and the memory are unchanged. */
fw_status_t fw_load(fw_monitor_t *monitor, const void *bytes, size_t length, int32_t *memory,
                    size_t memory_words);

/* Every function below needs a monitor that fw_load accepted. */

/* Forget all history, faults included. */
void fw_reset(fw_monitor_t *monitor);

/* Release the faults of latching checks. One whose cause remains is raised again. */
void fw_clear_latches(fw_monitor_t *monitor);

/* Give a channel its newest sample: the bits of an IEEE 754 binary32, in physical units.
 * NaN and infinity make the channel stale at once. A value past the channel's range is
 * clipped and counted in `saturated`.
 * FW_BAD_ARGUMENT: no such channel; the monitor is unchanged. */
fw_status_t fw_put(fw_monitor_t *monitor, uint32_t channel, uint32_t binary32);

/* Advance one tick. Work is bounded by the table. If `tick` is not one past the previous,
 * samples age by the ticks missed and delay lines start again. */
void fw_step(fw_monitor_t *monitor, uint32_t tick);

/* A hash of every signal: two monitors with equal digests computed the same tick. */
uint32_t fw_digest(const fw_monitor_t *monitor);

/* What fw_run records of each tick. */
typedef struct {
    const uint16_t *taps; /* the signals wanted */
    uint32_t tap_count;
    int32_t *values;   /* out: ticks x tap_count */
    uint32_t *digests; /* out: one a tick; NULL for none */
} fw_trace_t;

/* Run the next `ticks` ticks. `samples` is ticks x channels of binary32, and there NaN means
 * "no new sample".
 * FW_BAD_ARGUMENT: a tap names no signal; nothing ran. */
fw_status_t fw_run(fw_monitor_t *monitor, const uint32_t *samples, size_t ticks,
                   const fw_trace_t *trace);

/* The self-test: from reset, cycle through `rows` rows of samples for `ticks` ticks, and return
 * a hash of all the digests, to compare with the bundle's. Leaves the monitor reset. */
uint32_t fw_exercise(fw_monitor_t *monitor, const uint32_t *samples, uint32_t rows,
                     uint32_t ticks);

#endif
