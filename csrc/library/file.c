/* Loading a model file. It skips the JSON and the statistics, which only an update needs. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#endif

#include "model.h"

enum { MAGIC_SIZE = 8, PREFIX_SIZE = 20, SIZES_SIZE = 16, DIGEST_SIZE = 32 };
enum { FIRST_WITH_RULE = 2, FORMAT = 3 };

static int check_prefix(const unsigned char *bytes, size_t size) {
    if (size == 0 || memcmp(bytes, "DSFAST\r\n", size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return DSFAST_ERROR_NOT_A_MODEL;
    if (size < PREFIX_SIZE + SIZES_SIZE + DIGEST_SIZE) return DSFAST_ERROR_DAMAGED;
    uint64_t format = ds_read_number(bytes + MAGIC_SIZE, 4);
    if (format > FORMAT) return DSFAST_ERROR_NEW_FORMAT;
    if (format >= FIRST_WITH_RULE) return DSFAST_SUCCESS;
    return format ? DSFAST_ERROR_OLD_FORMAT : DSFAST_ERROR_DAMAGED;
}

static int read_rule(dsfast_model *model, const unsigned char *bytes, size_t n_values) {
    if (!(model->values = malloc(8 * n_values + 1))) return DSFAST_ERROR_MEMORY;
    for (size_t i = 0; i < n_values; i++) {
        uint64_t bits = ds_read_number(bytes + 8 * i, 8);
        memcpy(model->values + i, &bits, 8);
    }
    int status = ds_open_rule(&model->rule, model->values, (ptrdiff_t)n_values);
    if (status == DS_OPENED) return DSFAST_SUCCESS;
    return status == DS_NO_MEMORY ? DSFAST_ERROR_MEMORY : DSFAST_ERROR_DAMAGED;
}

int dsfast_load_memory(const void *data, size_t size, dsfast_model **model) {
    if (model) *model = NULL;
    if (!model || (!data && size)) return DSFAST_ERROR_ARGUMENT;
    const unsigned char *bytes = data;
    int status = check_prefix(bytes, size);
    if (status != DSFAST_SUCCESS) return status;
    unsigned char digest[DIGEST_SIZE];
    ds_sha256(bytes, size - DIGEST_SIZE, digest);
    if (memcmp(digest, bytes + size - DIGEST_SIZE, DIGEST_SIZE) != 0) return DSFAST_ERROR_DAMAGED;

    const unsigned char *sizes = bytes + size - DIGEST_SIZE - SIZES_SIZE;
    uint64_t names_size = ds_read_number(sizes, 8), rule_size = ds_read_number(sizes + 8, 8);
    uint64_t room = size - PREFIX_SIZE - SIZES_SIZE - DIGEST_SIZE;
    if (rule_size > room || names_size > room - rule_size || rule_size % 8)
        return DSFAST_ERROR_DAMAGED;
    dsfast_model *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return DSFAST_ERROR_MEMORY;
    status = read_rule(loaded, sizes - rule_size, (size_t)rule_size / 8);
    if (status == DSFAST_SUCCESS)
        status = ds_read_names(loaded, sizes - rule_size - names_size, (size_t)names_size);
    if (status == DSFAST_SUCCESS)
        *model = loaded;
    else
        dsfast_free(loaded);
    return status;
}

/* Reads to the end, since a pipe has no size, but stops at once in what is no model. */
static int read_all(FILE *file, unsigned char **bytes, size_t *size) {
    for (size_t room = 4096;; room *= 2) {
        unsigned char *larger = room < SIZE_MAX / 4 ? realloc(*bytes, room) : NULL;
        if (!larger) return DSFAST_ERROR_MEMORY;
        *bytes = larger;
        *size += fread(larger + *size, 1, room - *size, file);
        if (ferror(file)) return DSFAST_ERROR_READ;
        int status = check_prefix(larger, *size);
        if (status != DSFAST_SUCCESS || *size < room) return status;
    }
}

static FILE *open_path(const char *path) {
#ifdef _WIN32 /* where fopen would read the path in a code page, which cannot spell every name */
    int room = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    wchar_t *wide = room ? malloc((size_t)room * sizeof *wide) : NULL;
    if (!wide) return errno = room ? ENOMEM : EILSEQ, NULL;
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, room);
    FILE *file = _wfopen(wide, L"rb");
    int cause = errno;
    free(wide);
    return errno = cause, file;
#else
    return fopen(path, "rb");
#endif
}

int dsfast_load(const char *path, dsfast_model **model) {
    if (model) *model = NULL;
    if (!model || !path) return DSFAST_ERROR_ARGUMENT;
    FILE *file = open_path(path);
    if (!file) return DSFAST_ERROR_READ;
    unsigned char *bytes = NULL;
    size_t size = 0;
    int status = read_all(file, &bytes, &size), cause = errno;
    fclose(file);
    if (status == DSFAST_SUCCESS) status = dsfast_load_memory(bytes, size, model);
    free(bytes);
    errno = cause;
    return status;
}

void dsfast_free(dsfast_model *model) {
    if (!model) return;
    ds_close_rule(&model->rule);
    free(model->values);
    free(model->text);
    free(model->classes.by_code);
    free(model->classes.memory);
    free(model->workers.by_code);
    free(model->workers.memory);
    free(model);
}
