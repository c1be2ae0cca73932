/* The loader: nothing in a table is trusted until it has passed here. */
#include "fw_bus.h"
#include "fw_ops.h"

/* MISRA 11.5: a table is used where it lies, once each section's alignment and extent are
 * checked.
 * MISRA 11.6: a pointer becomes an integer only to test its alignment.
 * MISRA 8.7: a caller sizes its memory with fw_inspect. */

enum { CRC_FROM = 16 };

static uint32_t crc32(const uint8_t *bytes, size_t length)
{
    uint32_t crc = 0xFFFFFFFFU;
    for (size_t i = 0; i < length; i++) {
        crc ^= bytes[i];
        for (uint32_t bit = 0; bit < 8U; bit++) {
            crc = (crc >> 1) ^ ((crc & 1U) * 0xEDB88320U);
        }
    }
    return ~crc;
}

static bool spans_within(uint32_t start, uint32_t count, uint32_t total)
{
    return (start <= total) && (count <= (total - start));
}

static fw_status_t check_envelope(const uint8_t *bytes, size_t length)
{
    const fw_header_t *header = (const void *)bytes;
    if (length < sizeof *header) {
        return FW_BAD_LENGTH;
    }
    if (header->magic != (uint32_t)FW_TABLE_MAGIC) {
        return FW_BAD_MAGIC;
    }
    if (header->version != (uint32_t)FW_TABLE_VERSION) {
        return FW_BAD_VERSION;
    }
    if (header->length != length) {
        return FW_BAD_LENGTH;
    }
    return (header->crc == crc32(&bytes[CRC_FROM], length - CRC_FROM)) ? FW_OK : FW_BAD_CRC;
}

/* NULL unless the section lies within the table. */
static const void *find(const fw_header_t *header, const fw_section_t *section, uint32_t size)
{
    const uint64_t end = section->offset + ((uint64_t)section->count * size);
    const bool fits = ((section->offset % 4U) == 0U) && (end <= header->length);
    return fits ? &((const uint8_t *)header)[section->offset] : NULL;
}

static bool find_sections(fw_table_t *view)
{
    const fw_header_t *header = view->header;
    view->channels = find(header, &header->channels, sizeof *view->channels);
    view->ops = find(header, &header->ops, sizeof *view->ops);
    view->reports = find(header, &header->reports, sizeof *view->reports);
    view->params = find(header, &header->params, sizeof *view->params);
    view->wires = find(header, &header->wires, sizeof *view->wires);
    view->weights = find(header, &header->weights, sizeof *view->weights);
    view->fields = find(header, &header->fields, sizeof *view->fields);
    return (view->channels != NULL) && (view->ops != NULL) && (view->reports != NULL) &&
           (view->params != NULL) && (view->wires != NULL) && (view->weights != NULL) &&
           (view->fields != NULL);
}

static bool channels_are_sound(const fw_table_t *view)
{
    const uint32_t count = view->header->channels.count;
    bool sound = count <= (uint32_t)FW_MAX_CHANNELS;
    for (uint32_t i = 0; sound && (i < count); i++) {
        const fw_channel_t *channel = &view->channels[i];
        sound = (channel->due_age >= 0) && (channel->due_age <= channel->max_age) &&
                (channel->max_age < FW_MAX);
    }
    return sound;
}

static fw_status_t check_op(const fw_table_t *view, const fw_op_t *op)
{
    const fw_kind_t *kind = (op->opcode < (uint16_t)FW_OPCODES) ? fw_kinds[op->opcode] : NULL;
    if (kind == NULL) {
        return FW_UNSUPPORTED;
    }
    if ((op->period == 0U) || (op->inputs == 0U) || (op->outputs == 0U) ||
        !spans_within(op->params_at, op->param_count, view->header->params.count) ||
        !spans_within(op->weights_at, op->weight_count, view->header->weights.count)) {
        return FW_BAD_TABLE;
    }
    const fw_call_t call = {
        op, &view->params[op->params_at], &view->weights[op->weights_at], NULL, NULL, NULL, 0};
    return kind->is_sound(&call) ? FW_OK : FW_BAD_TABLE;
}

/* Also adds up the memory that the operations need. */
static fw_status_t check_ops(fw_table_t *view)
{
    uint32_t wires = 0;
    view->signal_count = view->header->channels.count;
    view->operand_words = 0;
    view->state_words = 0;
    for (uint32_t i = 0; i < view->header->ops.count; i++) {
        const fw_op_t *op = &view->ops[i];
        const fw_status_t status = check_op(view, op);
        if (status != FW_OK) {
            return status;
        }
        view->signal_count += op->outputs;
        view->state_words += op->state_words + ((op->period > 1U) ? 1U : 0U);
        view->operand_words = (op->inputs > view->operand_words) ? op->inputs : view->operand_words;
        if (!spans_within(wires, op->inputs, view->header->wires.count) ||
            (view->signal_count > (uint32_t)FW_MAX_SIGNALS) ||
            (view->state_words > (uint32_t)FW_MAX_STATE_WORDS)) {
            return FW_BAD_TABLE;
        }
        wires += op->inputs;
    }
    view->memory_words = view->signal_count + view->header->channels.count +
                         view->operand_words + view->state_words;
    return FW_OK;
}

static bool wiring_is_sound(const fw_table_t *view)
{
    bool sound = true;
    for (uint32_t i = 0; sound && (i < view->header->wires.count); i++) {
        sound = view->wires[i] < view->signal_count;
    }
    for (uint32_t i = 0; sound && (i < view->header->ops.count); i++) {
        const uint32_t enable = view->ops[i].enable;
        sound = (enable == (uint32_t)FW_ALWAYS) || (enable < view->signal_count);
    }
    return sound;
}

static bool link_is_sound(const fw_table_t *view)
{
    const fw_header_t *header = view->header;
    bool sound = (header->base_id <= (uint32_t)FW_MAX_BASE_ID) &&
                 (header->reports.count <= (uint32_t)FW_MAX_REPORTS);
    for (uint32_t i = 0; sound && (i < header->reports.count); i++) {
        const fw_report_t *report = &view->reports[i];
        const uint32_t width = (uint32_t)report->count * report->bits;
        sound = (width >= 1U) && (width <= 32U) &&
                spans_within(report->wires_at, report->count, header->wires.count);
    }
    return sound;
}

fw_status_t fw_inspect(fw_table_t *view, const void *bytes, size_t length)
{
    if ((view == NULL) || (bytes == NULL) || (((uintptr_t)bytes % 4U) != 0U)) {
        return FW_BAD_ARGUMENT;
    }
    fw_status_t status = check_envelope(bytes, length);
    if (status == FW_OK) {
        view->header = bytes;
        status = (find_sections(view) && channels_are_sound(view)) ? check_ops(view) : FW_BAD_TABLE;
    }
    if ((status == FW_OK) && !(wiring_is_sound(view) && link_is_sound(view))) {
        status = FW_BAD_TABLE;
    }
    return (status == FW_OK) ? fw_bus_check(view) : status;
}

fw_status_t fw_load(fw_monitor_t *monitor, const void *bytes, size_t length, int32_t *memory,
                    size_t memory_words)
{
    if ((monitor == NULL) || (memory == NULL)) {
        return FW_BAD_ARGUMENT;
    }
    fw_table_t view;
    const fw_status_t status = fw_inspect(&view, bytes, length);
    if (status != FW_OK) {
        return status;
    }
    if (memory_words < view.memory_words) {
        return FW_NO_MEMORY;
    }
    monitor->table = view;
    monitor->signals = memory;
    monitor->ages = &monitor->signals[view.signal_count];
    monitor->operands = &monitor->ages[view.header->channels.count];
    monitor->state = &monitor->operands[view.operand_words];
    fw_reset(monitor);
    return FW_OK;
}
