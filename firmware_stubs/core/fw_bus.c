#include "fw_bus.h"

#include "fw_real.h"

enum { FRAME_BITS = 8 * FW_FRAME_BYTES };

static bool bits_are_within(const fw_bits_t *bits, uint32_t length)
{
    const uint32_t end = (uint32_t)bits->lowest + bits->count;
    if (bits->big_endian != 0U) {
        return (end <= (uint32_t)FRAME_BITS) &&
               ((bits->lowest + (8U * length)) >= (uint32_t)FRAME_BITS);
    }
    return end <= (8U * length);
}

static bool field_is_sound(const fw_field_t *field, uint32_t channels)
{
    const uint32_t count = field->value.count;
    const bool typed = (field->value.type == (uint8_t)FW_BITS_FLOAT)
                           ? ((count == 32U) || (count == 64U))
                           : (field->value.type < (uint8_t)FW_BITS_FLOAT);
    return typed && (count >= 1U) && (field->channel < channels) &&
           (field->length <= (uint16_t)FW_FRAME_BYTES) && (field->selector.count <= 32U) &&
           bits_are_within(&field->value, field->length) &&
           bits_are_within(&field->selector, field->length);
}

fw_status_t fw_bus_check(const fw_table_t *view)
{
    const uint32_t count = view->header->fields.count;
    if (FW_BUS_BUILT == 0) {
        return (count == 0U) ? FW_OK : FW_UNSUPPORTED;
    }
    bool sound = count <= (uint32_t)FW_MAX_FIELDS;
    for (uint32_t i = 0; sound && (i < count); i++) {
        sound = field_is_sound(&view->fields[i], view->header->channels.count);
    }
    return sound ? FW_OK : FW_BAD_TABLE;
}

static uint64_t mask_of(const fw_bits_t *bits) { return UINT64_MAX >> (64U - bits->count); }

static uint64_t extract(const fw_frame_t *frame, const fw_bits_t *bits)
{
    uint64_t whole = 0;
    for (uint32_t i = 0; i < (uint32_t)FW_FRAME_BYTES; i++) {
        const uint32_t at = (bits->big_endian != 0U) ? i : (((uint32_t)FW_FRAME_BYTES - 1U) - i);
        whole = (whole << 8) | frame->data[at];
    }
    return (whole >> bits->lowest) & mask_of(bits);
}

static void read_binary64(fw_real_t *x, const uint32_t *halves)
{
    fw_real_from_ieee(x, ((uint64_t)halves[1] << 32) | halves[0], 64);
}

static uint32_t decode(const fw_field_t *field, const fw_frame_t *frame)
{
    const fw_bits_t *bits = &field->value;
    const uint64_t raw = extract(frame, bits);
    fw_real_t value;
    fw_real_t constant;
    if (bits->type == (uint8_t)FW_BITS_FLOAT) {
        fw_real_from_ieee(&value, raw, bits->count);
    } else {
        const bool negative =
            (bits->type == (uint8_t)FW_BITS_SIGNED) && ((raw >> (bits->count - 1U)) != 0U);
        fw_real_from_integer(&value, negative ? ((~raw + 1U) & mask_of(bits)) : raw, negative);
    }
    read_binary64(&constant, field->scale);
    fw_real_multiply(&value, &constant);
    read_binary64(&constant, field->offset);
    fw_real_add(&value, &constant);
    return fw_real_to_binary32(&value);
}

fw_heard_t fw_bus_receive(fw_monitor_t *monitor, const fw_frame_t *frame)
{
    const bool listening = (FW_BUS_BUILT != 0) && !frame->from_serial;
    const uint32_t count = listening ? monitor->table.header->fields.count : 0U;
    fw_heard_t heard = FW_BUS_UNKNOWN;
    for (uint32_t i = 0; i < count; i++) {
        const fw_field_t *field = &monitor->table.fields[i];
        if (field->id == frame->id) {
            if ((frame->length < field->length) || (frame->length > (uint8_t)FW_FRAME_BYTES)) {
                return FW_BUS_WRONG_LENGTH;
            }
            if ((field->selector.count == 0U) ||
                (extract(frame, &field->selector) == field->selected)) {
                (void)fw_put(monitor, field->channel, decode(field, frame));
            }
            heard = FW_BUS_TAKEN;
        }
    }
    return heard;
}
