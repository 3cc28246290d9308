// Optimizes a shader, checks the result, and writes it.
//
//   cc optimize.c $(pkg-config --cflags --libs spirhone) -o optimize
//   ./optimize IN.spv OUT.spv [FLAG...]
#include <spirhone.h>
#include <stdio.h>
#include <stdlib.h>

static uint32_t* read_words(const char* path, size_t* count) {
    FILE* file = fopen(path, "rb");
    if (!file) return NULL;
    long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    uint32_t* words = size > 0 ? malloc((size_t)size) : NULL;
    rewind(file);
    if (words) *count = fread(words, sizeof *words, (size_t)size / sizeof *words, file);
    fclose(file);
    return words;
}

static bool write_words(const char* path, spirhone_module module) {
    FILE* file = fopen(path, "wb");
    if (!file) return false;
    bool is_written = fwrite(module.words, sizeof *module.words, module.count, file) == module.count;
    return fclose(file) == 0 && is_written;
}

int main(int argc, const char* argv[]) {
    size_t count = 0;
    uint32_t* words = argc >= 3 ? read_words(argv[1], &count) : NULL;
    if (!words) {
        fprintf(stderr, "usage: optimize IN.spv OUT.spv [FLAG...], where IN.spv can be read\n");
        return EXIT_FAILURE;
    }

    // A new context has the flag -O.
    spirhone_context* context = spirhone_context_create();
    spirhone_module input = {words, count}, output;
    spirhone_comparison comparison;
    int status = EXIT_FAILURE;
    if ((argc > 3 && spirhone_set_flags(context, argv + 3, (size_t)argc - 3) != SPIRHONE_OK) ||
        spirhone_optimize(context, input, &output) != SPIRHONE_OK ||
        spirhone_verify(context, input, output, NULL, &comparison) != SPIRHONE_OK) {
        fprintf(stderr, "%s: %s\n", argv[1], spirhone_error(context));
    } else if (comparison.verdict == SPIRHONE_DIFFERENT) {
        fprintf(stderr, "%s: %s\n", argv[1], comparison.description);
    } else if (!write_words(argv[2], output)) {
        perror(argv[2]);
    } else {
        printf("%zu words, from %zu; %s\n", output.count, input.count, comparison.description);
        status = EXIT_SUCCESS;
    }

    // This frees the output too.
    spirhone_context_destroy(context);
    free(words);
    return status;
}
