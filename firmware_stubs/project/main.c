/* The main loop, on either of faultwing-onboard's two clocks. */
#include "fw_board.h"
#include "fw_link.h"
#include "monitor.h"

#define LONGEST_TIMED_US (UINT32_MAX / 1000U)
#define HALF_WRAP_US (UINT32_MAX / 2U)

static void send_reply(fw_link_t *link)
{
    fw_frame_t frame;
    while (fw_link_reply(link, &frame)) {
        fw_board_send(&frame);
    }
}

static void time_tick(fw_link_t *link, uint32_t started_us)
{
    const uint32_t took_us = fw_board_microseconds() - started_us;
    fw_link_elapsed(link, (took_us < LONGEST_TIMED_US) ? (took_us * 1000U) : UINT32_MAX);
}

/* Each sync frame runs one tick, so a live run equals its replay. */
static void follow_syncs(fw_link_t *link)
{
    uint32_t synced_at_us = fw_board_microseconds();
    for (;;) {
        fw_frame_t frame = {0};
        const bool heard = fw_board_receive(&frame);
        const uint32_t now_us = fw_board_microseconds();
        if (heard && (fw_link_receive(link, &frame) == FW_REPLY_TICK)) {
            time_tick(link, now_us);
            synced_at_us = now_us;
        }
        send_reply(link);
        if ((now_us - synced_at_us) >= MONITOR_SILENCE_US) {
            synced_at_us = now_us;
            fw_link_silence(link);
            send_reply(link);
        }
        fw_board_feed_watchdog();
    }
}

/* Tick n is due n periods after the start. Late ticks catch up, or if far behind are skipped. */
static void run_free(fw_link_t *link, uint32_t sync_id, uint32_t period_us)
{
    uint32_t due_us = fw_board_microseconds();
    for (uint32_t tick = 0;;) {
        fw_frame_t frame = {0};
        if (fw_board_receive(&frame) && (frame.id != sync_id)) {
            (void)fw_link_receive(link, &frame);
            send_reply(link);
        }
        const uint32_t now_us = fw_board_microseconds();
        const uint32_t late_us = now_us - due_us;
        if (late_us <= HALF_WRAP_US) {
            const uint32_t skipped = (late_us > MONITOR_CATCH_UP_US) ? (late_us / period_us) : 0U;
            fw_link_step(link, tick + skipped);
            time_tick(link, now_us);
            send_reply(link);
            tick += skipped + 1U;
            due_us += (skipped + 1U) * period_us;
        }
        fw_board_feed_watchdog();
    }
}

int main(void)
{
    static monitor_t monitor;
    static fw_link_t link;
    static uint16_t counters[MONITOR_CHANNELS];

    fw_board_start();
    if (!monitor_start(&monitor) ||
        (fw_link_open(&link, &monitor.engine, counters, MONITOR_CHANNELS) != FW_OK)) {
        fw_board_fail();
    } else if (MONITOR_FREE_RUNNING) {
        const uint32_t sync_id = monitor.engine.table.header->base_id + (uint32_t)FW_ID_SYNC;
        run_free(&link, sync_id, (uint32_t)MONITOR_PERIOD_US);
    } else {
        follow_syncs(&link);
    }
    return 1;
}
