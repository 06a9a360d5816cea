/* Calls the graph that export.py exports, on a test pattern of the size given on the command line. */
#include <stdio.h>
#include <stdlib.h>

#include "preprocess.h"

int main(int argc, char **argv) {
    int64_t height = argc > 1 ? atoll(argv[1]) : 480;
    int64_t width = argc > 2 ? atoll(argv[2]) : 640;

    int64_t workspace_size = preprocess_workspace_size(height, width);
    if (workspace_size < 0) {
        fprintf(stderr, "the sizes do not fit the graph\n");
        return 1;
    }
    size_t count = (size_t)(height * width * 3);
    uint8_t *image = malloc(count);
    float *planes = malloc(count * sizeof(float));
    void *workspace = malloc((size_t)workspace_size);
    float means[3];
    for (size_t i = 0; image && i < count; i++) {
        image[i] = (uint8_t)(i * 7);
    }

    int status = preprocess_run(height, width, image, planes, means, workspace, workspace_size);
    if (status == PREPROCESS_OK) {
        printf("means: %.9g %.9g %.9g\n", means[0], means[1], means[2]);
    } else {
        fprintf(stderr, "preprocess_run failed with status %d\n", status);
    }
    free(image);
    free(planes);
    free(workspace);
    return status;
}
