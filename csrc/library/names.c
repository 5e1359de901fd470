/* The names of workers and classes. Each is in one of a few slots after its hash, or is else found
 * by bisection, so that not even a file of names that collide can make a search slow. */
#include <stdlib.h>
#include <string.h>

#include "model.h"

enum { LENGTH_SIZE = 4, REFUSED_CODE = -2, N_PROBES = 8 };

static ds_slot *first_slot(const ds_names *names, const char *text, size_t length) {
    uint64_t hash = length, word;
    size_t at = 0;
    for (; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    for (word = 0; at < length; at++) word = word << 8 | (unsigned char)text[at];
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15u;
    return names->slots + ((hash >> 32) * 2 * (uint64_t)names->size >> 32);
}

static int compare(const void *first, const void *second) {
    const ds_name *a = first, *b = second;
    if (a->length != b->length) return a->length < b->length ? -1 : 1;
    return memcmp(a->text, b->text, a->length);
}

/* The slot with this name, or else the empty one where it would be. NULL if all its are taken. */
static ds_slot *slot_for(const ds_names *names, const char *text, size_t length) {
    ds_slot *slot = first_slot(names, text, length);
    for (int i = 0; i < N_PROBES; i++, slot++)
        if (!slot->text || (slot->length == length && !memcmp(slot->text, text, length)))
            return slot;
    return NULL;
}

static void add_to_slots(ds_names *names, const ds_name *name) {
    ds_slot *slot = slot_for(names, name->text, name->length);
    if (!slot) return;
    *slot = (ds_slot){{0}, name->text, (uint32_t)name->length, name->code};
    if (name->length <= sizeof slot->own) slot->text = memcpy(slot->own, name->text, name->length);
}

/* Takes `count` names from bytes[*at:size]. Each is copied to the same place in `text`, less its
 * length, which leaves room for a zero byte. */
static int read_list(ds_names *names, ptrdiff_t count, const unsigned char *bytes, size_t size,
                     size_t *at, char *text) {
    if ((size_t)count > size / LENGTH_SIZE) return DSFAST_ERROR_DAMAGED;
    names->by_code = calloc(2 * (size_t)count + 1, sizeof(ds_name));
    names->memory = calloc(2 * (size_t)count + N_PROBES + 2, sizeof(ds_slot));
    if (!names->by_code || !names->memory) return DSFAST_ERROR_MEMORY;
    names->slots = (ds_slot *)(names->memory + (32 - (uintptr_t)names->memory % 32));
    names->size = (int32_t)count;
    names->sorted = names->by_code + count;
    for (int32_t code = 0; code < count; code++) {
        if (size - *at < LENGTH_SIZE) return DSFAST_ERROR_DAMAGED;
        size_t length = (size_t)ds_read_number(bytes + *at, LENGTH_SIZE);
        if (length > size - *at - LENGTH_SIZE) return DSFAST_ERROR_DAMAGED;
        memcpy(text + *at, bytes + *at + LENGTH_SIZE, length);
        names->sorted[code] = names->by_code[code] = (ds_name){text + *at, length, code};
        *at += LENGTH_SIZE + length;
    }
    qsort(names->sorted, (size_t)count, sizeof(ds_name), compare);
    for (int32_t i = 1; i < count; i++)
        if (compare(names->sorted + i - 1, names->sorted + i) == 0)
            names->sorted[i - 1].code = names->sorted[i].code = REFUSED_CODE;
    for (int32_t i = 0; i < count; i++) add_to_slots(names, names->sorted + i);
    return DSFAST_SUCCESS;
}

int ds_read_names(dsfast_model *model, const unsigned char *bytes, size_t size) {
    size_t at = 0;
    if (!(model->text = calloc(size + 1, 1))) return DSFAST_ERROR_MEMORY;
    int status = read_list(&model->classes, model->rule.n_classes, bytes, size, &at, model->text);
    if (status == DSFAST_SUCCESS)
        status = read_list(&model->workers, model->rule.n_workers, bytes, size, &at, model->text);
    return status == DSFAST_SUCCESS && at != size ? DSFAST_ERROR_DAMAGED : status;
}

static const char *name_of(const ds_names *names, int32_t code, size_t *length) {
    const ds_name *name = names && code >= 0 && code < names->size ? names->by_code + code : NULL;
    if (length) *length = name ? name->length : 0;
    return name ? name->text : NULL;
}

static int find(const ds_names *names, const char *text, size_t length, int32_t *code) {
    if (code) *code = REFUSED_CODE;
    if (!names || !code || (!text && length)) return DSFAST_ERROR_ARGUMENT;
    ds_name wanted = {text ? text : "", length, 0};
    const ds_slot *slot = slot_for(names, wanted.text, length);
    if (slot) {
        *code = slot->text ? slot->code : -1;
    } else {
        const ds_name *found =
            bsearch(&wanted, names->sorted, (size_t)names->size, sizeof wanted, compare);
        *code = found ? found->code : -1;
    }
    if (*code == -1) return DSFAST_ERROR_UNKNOWN_NAME;
    return *code == REFUSED_CODE ? DSFAST_ERROR_AMBIGUOUS_NAME : DSFAST_SUCCESS;
}

int32_t dsfast_n_workers(const dsfast_model *model) { return model ? model->workers.size : 0; }

int32_t dsfast_n_classes(const dsfast_model *model) { return model ? model->classes.size : 0; }

const char *dsfast_worker_name(const dsfast_model *model, int32_t worker, size_t *length) {
    return name_of(model ? &model->workers : NULL, worker, length);
}

const char *dsfast_class_name(const dsfast_model *model, int32_t label, size_t *length) {
    return name_of(model ? &model->classes : NULL, label, length);
}

int dsfast_find_worker(const dsfast_model *model, const char *name, size_t length,
                       int32_t *worker) {
    return find(model ? &model->workers : NULL, name, length, worker);
}

int dsfast_find_class(const dsfast_model *model, const char *name, size_t length, int32_t *label) {
    return find(model ? &model->classes : NULL, name, length, label);
}
