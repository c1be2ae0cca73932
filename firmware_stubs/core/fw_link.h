/* The monitor's side of the link: samples and syncs in, reports out.
 *
 * Hand every received frame to fw_link_receive. When it, fw_link_step or fw_link_silence has
 * started a reply, send the frames that fw_link_reply gives. No frame can change the table.
 * Pointers must not be NULL. */
#ifndef FW_LINK_H
#define FW_LINK_H

#include "fw_engine.h"
#include "fw_frame.h"

/* Identifiers, counted from the table's base. Each side sends in rising order, so that bus
 * arbitration never reorders a tick. A frame with no data ID in the table uses this number. */
enum {
    FW_ID_SAMPLE = 0x000,   /* in, plus the channel: a binary32 */
    FW_ID_SYNC = 0x200,     /* in: the number of the tick to run now */
    FW_ID_HELLO = 0x201,    /* in: asks for the identity; a word of FW_HELLO_ bits */
    FW_ID_IDENTITY = 0x202, /* out: the table's CRC */
    FW_ID_ELAPSED = 0x20F,  /* out, ahead of a reply if asked for: the tick's nanoseconds */
    FW_ID_TICK = 0x210,     /* out, first of a reply: the tick's number */
    FW_ID_REPORT = 0x211,   /* out, plus the report: states or a value */
    FW_ID_DIGEST = 0x27F    /* out, last of a reply: fw_digest */
};

enum { FW_HELLO_TIMED = 1 }; /* until the next hello, send FW_ID_ELAPSED where it is known */

/* The flag byte of outgoing frames. */
enum {
    FW_FLAG_STARTED = 1,   /* the monitor has run a tick since its reset */
    FW_FLAG_SILENT = 2,    /* syncs have stopped: this reply answers no tick */
    FW_FLAG_SATURATED = 4, /* since the last tick's reply, a sample was clipped */
    FW_FLAG_DROPPED = 8    /* since the last tick's reply, a frame was refused or lost */
};

/* All wrap. */
typedef struct {
    uint32_t accepted;
    uint32_t corrupt;   /* wrong length or CRC */
    uint32_t repeated;  /* the same counter again; refused */
    uint32_t reordered; /* a counter from the past; refused */
    uint32_t lost;      /* counter values that never came */
    uint32_t foreign;   /* other nodes' identifiers */
} fw_link_counts_t;

typedef enum { FW_REPLY_NONE = 0, FW_REPLY_IDENTITY, FW_REPLY_TICK } fw_reply_t;

/* Read `counts`; the rest is private. */
typedef struct {
    fw_link_counts_t counts;
    fw_monitor_t *monitor;
    uint16_t *counters;
    uint32_t saturated_seen;
    uint32_t dropped_seen;
    uint32_t next_id;
    uint32_t elapsed_ns;
    uint16_t sync_counter;
    uint8_t tick_replies;
    uint8_t identity_replies;
    uint8_t flags;
    bool timed;
} fw_link_t;

/* `counters` is the caller's memory, one for each channel, and must outlive the link.
 * FW_NO_MEMORY: there are too few; the link is unchanged. */
fw_status_t fw_link_open(fw_link_t *link, fw_monitor_t *monitor, uint16_t *counters, size_t count);

/* Take one frame, and say which reply it started. A sync runs a tick. A bad frame is counted
 * and never reaches the monitor. The vehicle's own messages are decoded as fw_bus.h says. */
fw_reply_t fw_link_receive(fw_link_t *link, const fw_frame_t *frame);

/* Run a tick and start its reply, as a sync does. */
void fw_link_step(fw_link_t *link, uint32_t tick);

/* Optional, between a tick and its reply: how long the tick took by the caller's own clock. */
void fw_link_elapsed(fw_link_t *link, uint32_t nanoseconds);

/* Start a reply that says that syncs have stopped: faults stand, and every other check reads
 * stale. The monitor is unchanged, so a run that resumes still equals its replay. */
void fw_link_silence(fw_link_t *link);

/* The next frame of the reply under way; false when there is none. */
bool fw_link_reply(fw_link_t *link, fw_frame_t *frame);

#endif
