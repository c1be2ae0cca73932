/* Mutates tables and frames, and runs whatever the core accepts. Built with sanitizers by fuzz.py.
 *
 *     fuzz SEED TABLES FILE...
 *
 * CRCs are mostly repaired after a mutation, or little would get past them. Every buffer is
 * allocated at its exact size, so that the sanitizer sees a step past its end. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fw_link.h"

enum { LONGEST_SEED = 1 << 16, MOST_MEMORY_WORDS = 1 << 12, FRAMES_PER_TABLE = 16, CRC_FROM = 16 };

typedef struct {
    uint8_t bytes[LONGEST_SEED];
    size_t length;
} seed_t;

static uint64_t generator, loaded, frames, replies;

static uint32_t random_word(void)
{
    generator = (generator * 6364136223846793005U) + 1442695040888963407U;
    return (uint32_t)(generator >> 32);
}

static uint32_t below(size_t limit) { return (uint32_t)(((uint64_t)random_word() * limit) >> 32); }

/* Small numbers, and those at or beside a power of two of either sign, find most edges. */
static uint32_t awkward_word(void)
{
    const uint32_t edge = (1U << below(32)) + below(7) - 3U;
    const uint32_t choices[] = {below(4), below(70), edge, 0U - edge, random_word()};
    return choices[below(5)];
}

static uint32_t awkward_float(void)
{
    const float usual = ((float)below(4001) - 2000.0F) / 500.0F;
    uint32_t bits;
    memcpy(&bits, &usual, sizeof bits);
    const uint32_t choices[] = {bits, bits, bits, 0, 0x7F7FFFFF, 0xFF7FFFFF, 0x7F800000};
    return (below(4) == 0U) ? random_word() : choices[below(7)];
}

static void repair(uint8_t *table, size_t length)
{
    static uint32_t steps[256];
    for (uint32_t byte = (steps[1] == 0U) ? 1U : 256U; byte < 256U; byte++) {
        steps[byte] = byte;
        for (int bit = 0; bit < 8; bit++) {
            steps[byte] = (steps[byte] >> 1) ^ ((steps[byte] & 1U) * 0xEDB88320U);
        }
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = CRC_FROM; i < length; i++) {
        crc = (crc >> 8) ^ steps[(crc ^ table[i]) & 0xFFU];
    }
    const uint32_t length_and_crc[] = {(uint32_t)length, ~crc};
    memcpy(&table[offsetof(fw_header_t, length)], length_and_crc, sizeof length_and_crc);
}

static void mutate(uint8_t *bytes, size_t length)
{
    const size_t width = (size_t)1 << below(3);
    if (length >= width) {
        uint8_t *at = &bytes[below(length / width) * width];
        uint32_t word = 0;
        memcpy(&word, at, width);
        word = (below(3) == 0U) ? (word + below(5) - 2U) : awkward_word();
        memcpy(at, &word, width);
    }
}

/* Mostly samples and syncs in good order, so that operations get as far as their steady state. */
static void invent(const fw_monitor_t *monitor, uint8_t *counters, fw_frame_t *frame)
{
    const fw_header_t *header = monitor->table.header;
    const uint32_t pick = below(header->channels.count + 2U);
    const bool is_sample = pick < header->channels.count;
    const uint32_t id = is_sample ? pick : ((below(16) == 0U) ? FW_ID_HELLO : FW_ID_SYNC);
    const uint32_t tick = (below(16) == 0U) ? awkward_word() : monitor->next_tick;
    counters[id] += (uint8_t)((below(32) == 0U) ? random_word() : 1U);
    const fw_payload_t payload = {is_sample ? awkward_float() : tick, counters[id], 0};
    fw_frame_seal(frame, header->base_id + id,
                  is_sample ? monitor->table.channels[id].data_id : (uint16_t)id, &payload);
    if ((header->fields.count > 0U) && (below(2) == 0U)) {
        const uint32_t words[] = {awkward_word(), awkward_float()};
        frame->id = monitor->table.fields[below(header->fields.count)].id;
        memcpy(frame->data, words, sizeof words);
    }
    if (below(16) == 0U) {
        mutate(frame->data, sizeof frame->data);
        frame->id = (below(2) == 0U) ? frame->id : awkward_word();
        frame->length = (below(2) == 0U) ? frame->length : (uint8_t)awkward_word();
    }
}

static void deliver(fw_link_t *link, const fw_frame_t *frame)
{
    fw_frame_t reply;
    uint32_t count = 0;
    if (fw_link_receive(link, frame) == FW_REPLY_TICK) {
        fw_link_elapsed(link, random_word());
    } else if (below(64) == 0U) {
        fw_link_silence(link);
        fw_clear_latches(link->monitor);
    }
    while (fw_link_reply(link, &reply)) {
        assert(reply.id <= 0x7FFU);
        assert(++count <= 0x80U);
    }
    replies += count > 0U;
}

static void deliver_by_serial(fw_link_t *link, fw_serial_t *decoder, fw_frame_t *frame)
{
    uint8_t bytes[FW_SERIAL_BYTES];
    fw_serial_encode(frame, bytes);
    if (below(4) == 0U) {
        mutate(bytes, sizeof bytes);
    }
    size_t at = 0;
    while (fw_serial_decode(decoder, bytes, sizeof bytes, &at, frame)) {
        deliver(link, frame);
    }
    assert(at == sizeof bytes);
}

static void converse(fw_monitor_t *monitor)
{
    const size_t channels = monitor->table.header->channels.count;
    uint16_t *seen = malloc(channels * sizeof *seen);
    static uint8_t counters[FW_ID_HELLO + 1];
    fw_serial_t decoder = {0};
    fw_link_t link;
    assert(fw_link_open(&link, monitor, seen, channels) == FW_OK);
    const uint32_t count = FRAMES_PER_TABLE * ((below(32) == 0U) ? 16U : 1U);
    for (uint32_t i = 0; i < count; i++) {
        fw_frame_t frame = {0};
        invent(monitor, counters, &frame);
        if (below(4) == 0U) {
            deliver_by_serial(&link, &decoder, &frame);
        } else {
            deliver(&link, &frame);
        }
    }
    frames += count;
    free(seen);
}

static void try_table(const seed_t *seed)
{
    const size_t length = (below(32) == 0U) ? below(seed->length) : seed->length;
    uint8_t *table = memcpy(malloc(length), seed->bytes, length);
    for (uint32_t count = 1U + below(4); count > 0U; count--) {
        mutate(table, length);
    }
    if ((length >= CRC_FROM) && (below(64) != 0U)) {
        repair(table, length);
    }
    fw_table_t view;
    if ((fw_inspect(&view, table, length) == FW_OK) && (view.memory_words <= MOST_MEMORY_WORDS)) {
        int32_t *memory = malloc(view.memory_words * sizeof *memory);
        fw_monitor_t monitor;
        assert(fw_load(&monitor, table, length, memory, view.memory_words) == FW_OK);
        converse(&monitor);
        loaded++;
        free(memory);
    }
    free(table);
}

int main(int argc, char **argv)
{
    assert(argc > 3);
    const size_t count = (size_t)argc - 3U;
    seed_t *seeds = calloc(count, sizeof *seeds);
    for (size_t i = 0; i < count; i++) {
        FILE *file = fopen(argv[3U + i], "rb");
        seeds[i].length = fread(seeds[i].bytes, 1, LONGEST_SEED, file);
        fclose(file);
    }
    generator = strtoull(argv[1], NULL, 10);
    const uint64_t tables = strtoull(argv[2], NULL, 10);
    for (uint64_t i = 0; i < tables; i++) {
        try_table(&seeds[i % count]);
    }
    printf("%" PRIu64 " tables, %" PRIu64 " loaded, %" PRIu64 " frames, %" PRIu64 " replies\n",
           tables, loaded, frames, replies);
    free(seeds);
    return 0;
}
