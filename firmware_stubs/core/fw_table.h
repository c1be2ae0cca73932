/* The layout of a table. Every record is little-endian and has no padding. */
#ifndef FW_TABLE_H
#define FW_TABLE_H

#include <stdint.h>

/* MISRA 2.4: these enums name the values of fields that must have a fixed width. */

enum {
    FW_TABLE_MAGIC = 0x42545746, /* "FWTB" */
    FW_TABLE_VERSION = 1,
    FW_MAX_CHANNELS = 512,
    FW_MAX_REPORTS = 110,
    FW_MAX_FIELDS = 1024,
    FW_MAX_SIGNALS = 65535,
    FW_MAX_STATE_WORDS = 16777216,
    FW_MAX_BASE_ID = 0x580,
    FW_ALWAYS = 65535 /* an operation's `enable`, when it has none */
};

typedef enum {
    FW_OP_DELAY = 0,
    FW_OP_LOWPASS,
    FW_OP_MEDIAN,
    FW_OP_UNCHANGED,
    FW_OP_AFFINE,
    FW_OP_NETWORK,
    FW_OP_CURVE,
    FW_OP_MEMBERSHIP,
    FW_OP_RULES,
    FW_OP_GUARD,
    FW_OP_CUSUM,
    FW_OP_CHECK,
    FW_OP_WINDOW,
    FW_OP_LOGIC,
    FW_OP_EPISODES,
    FW_OP_RANK,
    FW_OP_NORM,
    FW_OP_RATIO,
    FW_OP_LOG,
    FW_OP_HOLD,
    FW_OP_SETTLE,
    FW_OP_KALMAN,
    FW_OP_POLE,
    FW_OP_PRODUCT,
    FW_OPCODES
} fw_opcode_t;

typedef struct {
    uint32_t offset; /* bytes from the start of the table; a multiple of 4 */
    uint32_t count;  /* records */
} fw_section_t;

typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t length;       /* bytes, this header included */
    uint32_t crc;          /* CRC-32 of every byte after this field; also the table's identity */
    uint32_t base_id;      /* the link's first frame identifier */
    fw_section_t channels; /* fw_channel_t */
    fw_section_t ops;      /* fw_op_t, in running order */
    fw_section_t reports;  /* fw_report_t */
    fw_section_t params;   /* int32_t */
    fw_section_t wires;    /* uint16_t signal numbers: each operation's inputs, then reports' */
    fw_section_t weights;  /* int16_t */
    fw_section_t fields;   /* fw_field_t */
} fw_header_t;

/* counts = round(value * 2^exponent) - offset */
typedef struct {
    int32_t offset;
    int16_t exponent;
    uint16_t data_id; /* enters the CRC of this channel's frames */
    int32_t due_age;  /* ticks after its own for which a sample is used; then it is overdue */
    int32_t max_age;  /* and after this many it is stale */
} fw_channel_t;

/* Wires, outputs and state are dealt out in table order, so no two operations can overlap.
 * Parameters and weights are read-only and may be shared. */
typedef struct {
    uint16_t opcode;
    uint16_t period; /* runs every so many ticks; its outputs hold in between */
    uint16_t enable; /* rests while this signal is zero; a mark does not stop it */
    uint16_t inputs;
    uint16_t outputs;
    uint16_t state_words;
    uint32_t params_at;
    uint32_t param_count;
    uint32_t weights_at;
    uint32_t weight_count;
} fw_op_t;

/* One outgoing frame: `count` signals of `bits` bits each, the first in the lowest bits. */
typedef struct {
    uint32_t wires_at;
    uint16_t data_id;
    uint8_t count;
    uint8_t bits;
} fw_report_t;

typedef enum { FW_BITS_UNSIGNED = 0, FW_BITS_SIGNED, FW_BITS_FLOAT } fw_bits_type_t;

/* A run of bits in a message's 8 bytes, once those are read as one number in this byte order. */
typedef struct {
    uint8_t lowest;
    uint8_t count;
    uint8_t big_endian;
    uint8_t type; /* fw_bits_type_t */
} fw_bits_t;

/* A channel in one of the vehicle's own CAN messages: sample = value * scale + offset. */
typedef struct {
    uint32_t id; /* as in fw_frame_t */
    uint16_t channel;
    uint16_t length; /* the message's bytes */
    fw_bits_t value;
    fw_bits_t selector; /* the multiplexer; no bits if there is none */
    uint32_t selected;  /* what it reads when the message carries this channel */
    uint32_t scale[2];  /* the bits of a binary64, low half first */
    uint32_t offset[2];
} fw_field_t;

/* A checked table, with its sections found. */
typedef struct {
    const fw_header_t *header;
    const fw_channel_t *channels;
    const fw_op_t *ops;
    const fw_report_t *reports;
    const int32_t *params;
    const uint16_t *wires;
    const int16_t *weights;
    const fw_field_t *fields;
    uint32_t signal_count;
    uint32_t operand_words;
    uint32_t state_words;
    uint32_t memory_words;
} fw_table_t;

#endif
