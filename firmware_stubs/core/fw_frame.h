/* Frames: what travels on CAN, and the same on a serial line.
 *
 * Every frame is 8 bytes under AUTOSAR E2E profile 5: a CRC-16, a counter, a flag byte and one
 * 32-bit word. The CRC also covers a data ID that is never sent, so a frame cannot pass for
 * another. Pointers must not be NULL. */
#ifndef FW_FRAME_H
#define FW_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FW_FRAME_BYTES = 8, FW_SERIAL_BYTES = 12 };
enum { FW_EXTENDED = 0x20000000 };

/* Start it zeroed. */
typedef struct {
    uint32_t id;    /* plus FW_EXTENDED if it has 29 bits */
    uint8_t length; /* as received, even if `data` holds only the start */
    uint8_t data[FW_FRAME_BYTES];
    bool from_serial; /* so no CAN controller has checked it */
} fw_frame_t;

typedef struct {
    uint32_t word;
    uint8_t counter;
    uint8_t flags;
} fw_payload_t;

void fw_frame_seal(fw_frame_t *frame, uint32_t id, uint16_t data_id, const fw_payload_t *payload);

/* False, with `payload` unchanged, if the length or the CRC is wrong. */
bool fw_frame_open(const fw_frame_t *frame, uint16_t data_id, fw_payload_t *payload);

/* On a serial line a frame is its identifier in two bytes and its data, stuffed by COBS and
 * ended by a zero. Writes FW_SERIAL_BYTES bytes. */
void fw_serial_encode(const fw_frame_t *frame, uint8_t *bytes);

/* Start it zeroed. */
typedef struct {
    uint32_t malformed; /* runs of bytes between two zeros that were no frame; wraps */
    uint8_t count;
    uint8_t bytes[FW_SERIAL_BYTES];
} fw_serial_t;

/* Consume bytes from index `*at` until a frame is whole (true) or they run out (false).
 * Bytes may be split anywhere between calls. After junk, decoding recovers at the next zero. */
bool fw_serial_decode(fw_serial_t *decoder, const uint8_t *bytes, size_t length, size_t *at,
                      fw_frame_t *frame);

#endif
