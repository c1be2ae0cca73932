/* Reads the lengths of a table and of its rows, then both, and prints fw_exercise of them. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "fw_engine.h"

static void *take(size_t length)
{
    void *bytes = malloc(length);
    assert(fread(bytes, 1, length, stdin) == length);
    return bytes;
}

int main(void)
{
    static int32_t memory[1 << 20];
    const uint32_t *lengths = take(2 * sizeof *lengths);
    const void *table = take(lengths[0]);
    const uint32_t *samples = take(lengths[1]);
    fw_monitor_t monitor;
    assert(fw_load(&monitor, table, lengths[0], memory, sizeof memory / sizeof *memory) == FW_OK);
    const uint32_t rows = lengths[1] / 4 / monitor.table.header->channels.count;
    printf("%u\n", (unsigned)fw_exercise(&monitor, samples, rows, rows));
    return 0;
}
