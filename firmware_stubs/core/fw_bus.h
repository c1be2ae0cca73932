/* Samples from the vehicle's own CAN messages, decoded as the table's fields describe.
 * Pointers must not be NULL. */
#ifndef FW_BUS_H
#define FW_BUS_H

#include "fw_engine.h"
#include "fw_frame.h"

/* A build that defines this as 0 leaves the decoder out, and refuses a table that has fields. */
#ifndef FW_BUS_BUILT
#define FW_BUS_BUILT 1
#endif

typedef enum { FW_BUS_UNKNOWN = 0, FW_BUS_TAKEN, FW_BUS_WRONG_LENGTH } fw_heard_t;

/* For the loader: FW_BAD_TABLE unless every field lies within its message and names a channel. */
fw_status_t fw_bus_check(const fw_table_t *view);

/* Give each channel that this frame carries its sample, as fw_put does. Time is linear in the
 * table's fields. A frame from a serial line is unknown here: nothing has checked its bytes. */
fw_heard_t fw_bus_receive(fw_monitor_t *monitor, const fw_frame_t *frame);

#endif
