/* What the library's own files share. */
#ifndef DS_MODEL_H
#define DS_MODEL_H

#include "../rule.h"
#include "libdsfast.h"

typedef struct {
    const char *text;
    size_t length;
    int32_t code;
} ds_name;

/* For a short name, one cache line answers a search. */
typedef struct {
    char own[16];     /* the text, if it fits. It comes first, since memcmp reads 32 bytes. */
    const char *text; /* NULL in an empty slot */
    uint32_t length;
    int32_t code;
} ds_slot;

typedef struct {
    int32_t size;
    ds_name *by_code, *sorted;
    ds_slot *slots; /* twice as many, by hash, and then a few more */
    char *memory;   /* which holds those, so that none lies across two cache lines */
} ds_names;

struct dsfast_model {
    ds_rule rule;
    double *values; /* which the rule points into */
    char *text;     /* which the names point into */
    ds_names classes, workers;
};

/* An unsigned little-endian number. */
static inline uint64_t ds_read_number(const unsigned char *bytes, int size) {
    uint64_t number = 0;
    for (int i = 0; i < size; i++) number |= (uint64_t)bytes[i] << (8 * i);
    return number;
}

/* For a model whose rule is open. Returns a status, and leaves its memory to dsfast_free. */
int ds_read_names(dsfast_model *model, const unsigned char *bytes, size_t size);

void ds_sha256(const unsigned char *bytes, size_t size, unsigned char digest[32]);

#endif
