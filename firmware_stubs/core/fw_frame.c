#include "fw_frame.h"

enum { AT_COUNTER = 2, AT_FLAGS = 3, AT_WORD = 4 };
enum { ID_BYTES = 2, PLAIN_BYTES = ID_BYTES + FW_FRAME_BYTES, STUFFED_BYTES = PLAIN_BYTES + 1 };

/* CRC-16/CCITT-FALSE, a byte at a time with no table. */
static uint16_t crc16(uint16_t crc, uint8_t byte)
{
    uint32_t x = ((uint32_t)crc >> 8) ^ byte;
    x ^= x >> 4;
    return (uint16_t)(((uint32_t)crc << 8) ^ (x << 12) ^ (x << 5) ^ x);
}

static uint16_t frame_crc(const fw_frame_t *frame, uint16_t data_id)
{
    uint16_t crc = 0xFFFFU;
    for (uint32_t i = AT_COUNTER; i < (uint32_t)FW_FRAME_BYTES; i++) {
        crc = crc16(crc, frame->data[i]);
    }
    return crc16(crc16(crc, (uint8_t)data_id), (uint8_t)(data_id >> 8));
}

static void write_little(uint8_t *bytes, uint32_t count, uint32_t value)
{
    for (uint32_t i = 0; i < count; i++) {
        bytes[i] = (uint8_t)(value >> (8U * i));
    }
}

static uint32_t read_little(const uint8_t *bytes, uint32_t count)
{
    uint32_t value = 0;
    for (uint32_t i = 0; i < count; i++) {
        value |= (uint32_t)bytes[i] << (8U * i);
    }
    return value;
}

void fw_frame_seal(fw_frame_t *frame, uint32_t id, uint16_t data_id, const fw_payload_t *payload)
{
    frame->id = id;
    frame->length = FW_FRAME_BYTES;
    frame->data[AT_COUNTER] = payload->counter;
    frame->data[AT_FLAGS] = payload->flags;
    write_little(&frame->data[AT_WORD], 4, payload->word);
    write_little(frame->data, 2, frame_crc(frame, data_id));
}

bool fw_frame_open(const fw_frame_t *frame, uint16_t data_id, fw_payload_t *payload)
{
    if ((frame->length != (uint8_t)FW_FRAME_BYTES) ||
        (read_little(frame->data, 2) != frame_crc(frame, data_id))) {
        return false;
    }
    payload->counter = frame->data[AT_COUNTER];
    payload->flags = frame->data[AT_FLAGS];
    payload->word = read_little(&frame->data[AT_WORD], 4);
    return true;
}

void fw_serial_encode(const fw_frame_t *frame, uint8_t *bytes)
{
    bytes[0] = 0;
    write_little(&bytes[1], ID_BYTES, frame->id);
    for (uint32_t i = 0; i < (uint32_t)FW_FRAME_BYTES; i++) {
        bytes[1U + ID_BYTES + i] = frame->data[i];
    }
    bytes[STUFFED_BYTES] = 0;
    /* Each zero but the last becomes the distance to the next. */
    uint32_t previous = 0;
    for (uint32_t i = 1; i <= (uint32_t)STUFFED_BYTES; i++) {
        if (bytes[i] == 0U) {
            bytes[previous] = (uint8_t)(i - previous);
            previous = i;
        }
    }
}

static bool unstuff(uint8_t *bytes, fw_frame_t *frame)
{
    uint32_t at = 0;
    while (at < (uint32_t)STUFFED_BYTES) {
        const uint32_t distance = bytes[at];
        bytes[at] = 0;
        at += distance;
    }
    frame->id = read_little(&bytes[1], ID_BYTES);
    frame->length = FW_FRAME_BYTES;
    frame->from_serial = true;
    for (uint32_t i = 0; i < (uint32_t)FW_FRAME_BYTES; i++) {
        frame->data[i] = bytes[1U + ID_BYTES + i];
    }
    return at == (uint32_t)STUFFED_BYTES;
}

bool fw_serial_decode(fw_serial_t *decoder, const uint8_t *bytes, size_t length, size_t *at,
                      fw_frame_t *frame)
{
    while (*at < length) {
        const uint8_t byte = bytes[*at];
        const uint8_t count = decoder->count;
        (*at)++;
        if (byte == 0U) {
            decoder->count = 0;
            if ((count == (uint8_t)STUFFED_BYTES) && unstuff(decoder->bytes, frame)) {
                return true;
            }
            decoder->malformed += (count != 0U) ? 1U : 0U;
        } else if (count < (uint8_t)FW_SERIAL_BYTES) {
            decoder->bytes[count] = byte;
            decoder->count++;
        } else {
            /* Already too long to be a frame: wait for the next zero. */
        }
    }
    return false;
}
