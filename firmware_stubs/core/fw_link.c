#include "fw_link.h"

#include "fw_bus.h"

/* MISRA 8.7: a caller that keeps its own time calls fw_link_step. */

enum { NEVER_SEEN = 256, FURTHEST_AHEAD = 127, NO_REPLY = 0, STATE_BITS = 2 };

fw_status_t fw_link_open(fw_link_t *link, fw_monitor_t *monitor, uint16_t *counters, size_t count)
{
    if (count < monitor->table.header->channels.count) {
        return FW_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        counters[i] = NEVER_SEEN;
    }
    *link = (fw_link_t){.monitor = monitor,
                        .counters = counters,
                        .saturated_seen = monitor->saturated,
                        .sync_counter = NEVER_SEEN};
    return FW_OK;
}

/* A refused counter is still adopted, so a sender that restarts loses only one frame. */
static bool is_in_sequence(fw_link_counts_t *counts, uint16_t *last, uint8_t counter)
{
    const uint8_t ahead = (*last == (uint16_t)NEVER_SEEN) ? 1U : (uint8_t)(counter - *last);
    *last = counter;
    if (ahead == 0U) {
        counts->repeated++;
        return false;
    }
    if (ahead > (uint8_t)FURTHEST_AHEAD) {
        counts->reordered++;
        return false;
    }
    counts->lost += ahead - 1U;
    return true;
}

/* `last` is NULL for a frame whose order does not matter. */
static bool accept(fw_link_t *link, const fw_frame_t *frame, uint16_t data_id, uint16_t *last,
                   fw_payload_t *payload)
{
    if (!fw_frame_open(frame, data_id, payload)) {
        link->counts.corrupt++;
        return false;
    }
    if ((last != NULL) && !is_in_sequence(&link->counts, last, payload->counter)) {
        return false;
    }
    link->counts.accepted++;
    return true;
}

static void start_reply(fw_link_t *link, uint32_t first_id, uint32_t flags)
{
    link->next_id = first_id;
    link->flags = (uint8_t)(flags | (link->monitor->started ? (uint32_t)FW_FLAG_STARTED : 0U));
}

void fw_link_step(fw_link_t *link, uint32_t tick)
{
    const fw_link_counts_t *counts = &link->counts;
    const uint32_t dropped = counts->corrupt + counts->repeated + counts->reordered + counts->lost;
    const uint32_t saturated = link->monitor->saturated;
    fw_step(link->monitor, tick);
    start_reply(link, FW_ID_TICK,
                ((dropped != link->dropped_seen) ? (uint32_t)FW_FLAG_DROPPED : 0U) |
                    ((saturated != link->saturated_seen) ? (uint32_t)FW_FLAG_SATURATED : 0U));
    link->dropped_seen = dropped;
    link->saturated_seen = saturated;
}

void fw_link_elapsed(fw_link_t *link, uint32_t nanoseconds)
{
    if (link->timed && (link->next_id == (uint32_t)FW_ID_TICK)) {
        link->elapsed_ns = nanoseconds;
        link->next_id = FW_ID_ELAPSED;
    }
}

void fw_link_silence(fw_link_t *link) { start_reply(link, FW_ID_TICK, FW_FLAG_SILENT); }

fw_reply_t fw_link_receive(fw_link_t *link, const fw_frame_t *frame)
{
    const fw_table_t *table = &link->monitor->table;
    const uint32_t id = frame->id - table->header->base_id;
    fw_payload_t payload;
    if (id < table->header->channels.count) {
        if (accept(link, frame, table->channels[id].data_id, &link->counters[id], &payload)) {
            (void)fw_put(link->monitor, id, payload.word);
        }
    } else if (id == (uint32_t)FW_ID_SYNC) {
        if (accept(link, frame, FW_ID_SYNC, &link->sync_counter, &payload)) {
            fw_link_step(link, payload.word);
            return FW_REPLY_TICK;
        }
    } else if (id == (uint32_t)FW_ID_HELLO) {
        if (accept(link, frame, FW_ID_HELLO, NULL, &payload)) {
            link->timed = (payload.word & (uint32_t)FW_HELLO_TIMED) != 0U;
            start_reply(link, FW_ID_IDENTITY, 0);
            return FW_REPLY_IDENTITY;
        }
    } else {
        const fw_heard_t heard = fw_bus_receive(link->monitor, frame);
        link->counts.accepted += (heard == FW_BUS_TAKEN) ? 1U : 0U;
        link->counts.corrupt += (heard == FW_BUS_WRONG_LENGTH) ? 1U : 0U;
        link->counts.foreign += (heard == FW_BUS_UNKNOWN) ? 1U : 0U;
    }
    return FW_REPLY_NONE;
}

static uint32_t report_field(const fw_link_t *link, const fw_report_t *report, int32_t signal)
{
    const bool silent = (link->flags & (uint8_t)FW_FLAG_SILENT) != 0U;
    if (report->bits == (uint8_t)STATE_BITS) {
        const bool stale = (signal < 0) || (silent && (signal != (int32_t)FW_STATE_FAULT));
        return stale ? (uint32_t)FW_STATE_STALE : (uint32_t)signal;
    }
    return silent ? (uint32_t)FW_MARK_STALE : (uint32_t)signal;
}

static uint32_t report_word(const fw_link_t *link, const fw_report_t *report)
{
    const uint32_t mask = UINT32_MAX >> (32U - report->bits);
    uint32_t word = 0;
    for (uint32_t i = 0; i < report->count; i++) {
        const uint16_t wire = link->monitor->table.wires[report->wires_at + i];
        const uint32_t field = report_field(link, report, link->monitor->signals[wire]);
        word |= (field & mask) << (i * report->bits);
    }
    return word;
}

bool fw_link_reply(fw_link_t *link, fw_frame_t *frame)
{
    const fw_table_t *table = &link->monitor->table;
    const uint32_t id = link->next_id;
    fw_payload_t payload = {0, link->tick_replies, link->flags};
    uint16_t data_id = (uint16_t)id;
    if (id == (uint32_t)NO_REPLY) {
        return false;
    }
    if (id == (uint32_t)FW_ID_IDENTITY) {
        payload.word = table->header->crc;
        payload.counter = link->identity_replies;
        link->identity_replies++;
        link->next_id = NO_REPLY;
    } else if (id == (uint32_t)FW_ID_ELAPSED) {
        payload.word = link->elapsed_ns;
        link->next_id = FW_ID_TICK;
    } else if (id == (uint32_t)FW_ID_DIGEST) {
        payload.word = fw_digest(link->monitor);
        link->tick_replies++;
        link->next_id = NO_REPLY;
    } else {
        if (id == (uint32_t)FW_ID_TICK) {
            payload.word = link->monitor->next_tick - 1U;
        } else {
            const fw_report_t *report = &table->reports[id - (uint32_t)FW_ID_REPORT];
            payload.word = report_word(link, report);
            data_id = report->data_id;
        }
        const bool more = (id + 1U) < ((uint32_t)FW_ID_REPORT + table->header->reports.count);
        link->next_id = more ? (id + 1U) : (uint32_t)FW_ID_DIGEST;
    }
    fw_frame_seal(frame, table->header->base_id + id, data_id, &payload);
    return true;
}
